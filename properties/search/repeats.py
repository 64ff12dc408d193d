"""Tells a failure that repeats a reported one from another bug with the same signature.

A store may keep usage after a delete, and also after a rewind. A history that fails with no delete
in it cannot be showing the first of those, and so is reported too.
"""

from collections.abc import Iterable, Mapping

from attrs import field, frozen

from sessionspec.model.lifecycle import Create, Recreate
from sessionspec.model.operations import Op, adds_messages, parts

from ..history.edits import Trace
from ..history.signature import Signature
from ..history.violation import Violation
from ..run.passes import without_other_chats


@frozen
class Reported:
    """The signatures that have been reported, and what each of their histories needs."""

    needs: Mapping[Signature, list[set[str]]] = field(factory=dict)
    spent: frozenset[Signature] = frozenset()  # Every further failure of these is a repeat.

    def __contains__(self, signature: Signature) -> bool:
        return signature in self.needs

    def is_repeated_by(self, found: Violation) -> bool:
        if found.signature not in self:
            return False
        if found.signature in self.spent:
            return True
        kinds = _kinds_beyond_setup(without_other_chats(found))
        return any(needed <= kinds for needed in self.needs[found.signature])


def reported(violations: Iterable[Violation], spent: Iterable[Signature] = ()) -> Reported:
    needs: dict[Signature, list[set[str]]] = {}
    for each in violations:
        needs.setdefault(each.signature, []).append(_kinds_beyond_setup(each.trace))
    return Reported(needs, frozenset(spent))


def _kinds_beyond_setup(trace: Trace) -> set[str]:
    return {part.name for op in trace for part in parts(op) if not _sets_a_chat_up(part)}


def _sets_a_chat_up(op: Op) -> bool:
    """A chat can be started and given messages in several ways, and most bugs show by any."""
    return adds_messages(type(op)) or isinstance(op, Create | Recreate)
