"""Known seeds, and which failures they excuse.

Two bugs can have one signature, so a failure's shrunk history must also be like the seed's. Take
a seed for `create; append(role="system")`, after which the read has lost a message. It excuses
`create; fork; append(role="tool")`. These lose a message too, but must be other bugs:

- `create; append(role="user")`, which does without the role that the seed needs;
- `create; append(role="system"); rewind`, where nothing is wrong until the rewind.

Each of these conditions can only turn a known failure into a new one, and never the other way.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from attrs import frozen

from sessionspec.model.faults import Fault

from ..errors import CannotRun
from ..history.edits import Trace, has_in_order, kinds_in, unwrapped
from ..history.notation import to_json
from ..history.violation import Violation
from ..run.replay import replay
from ..run.tally import Tally
from ..targets.supervisor import Supervisor
from .loading import load_seed


@frozen
class Known:
    path: Path
    violation: Violation  # What the seed's own history shows today.
    signature: Mapping[str, str]  # Its parts. The seed's owner may have deleted some.
    reason: str = ""
    config: str | None = None  # The one that its failure needs, if that is not the first.

    def has_signature_of(self, found: Violation) -> bool:
        return found.signature.has(self.signature)

    def may_excuse(self, found: Violation) -> bool:
        """It has the seed's signature, and the seed's kinds of operation in their order."""
        kinds = kinds_in(_before_a_last_fault(self.violation))
        return self.has_signature_of(found) and has_in_order(found.trace, kinds)

    def excuses(self, shrunk: Violation) -> bool:
        """A seed that was widened by hand is taken at its word."""
        is_widened = self.signature != self.violation.signature.parts
        return self.may_excuse(shrunk) and (is_widened or self._has_the_form_of(shrunk))

    def _has_the_form_of(self, shrunk: Violation) -> bool:
        ours, theirs = self.violation.trace, shrunk.trace
        has_its_config = self.config in (None, shrunk.config)
        sets_its_fields = _fields_set(ours) <= _fields_set(theirs)
        ends_in_one_of_its_kinds = theirs[-1].name in kinds_in(ours)
        return has_its_config and sets_its_fields and ends_in_one_of_its_kinds


def _before_a_last_fault(violation: Violation) -> Trace:
    """That fault, and what it struck, are in the signature, where they can be deleted."""
    trace = violation.trace
    return trace[:-1] if isinstance(trace[-1], Fault) else trace


def _fields_set(trace: Trace) -> set[str]:
    """The names of those that do not have their defaults, in operations and in messages. A text
    has no default, and counts if it is more than plain words."""
    ops = (to_json(part) for op in trace for part in unwrapped(op))
    return {name for op in ops for name in _keys(op)} - {"look"}


def _keys(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (name for name in value if name != "text" or not _is_plain(value[name]))
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _keys(item)


def _is_plain(text: object) -> bool:
    return bool(re.fullmatch("[a-z]+( [a-z]+)*", str(text)))


def load_known(path: Path, supervisor: Supervisor) -> Known | None:
    """None if the seed's failure is gone. One that shows no signature has that of its replay."""
    target = supervisor.target
    seed = load_seed(path, target)
    done = replay(seed, supervisor, Tally())
    if found := done.same:
        config = None if found.config == target.configs[0] else found.config
        return Known(path, found, seed.signature or found.signature.parts, seed.reason, config)
    if done.obstacle:
        raise CannotRun(f"{path} cannot be run on {target.name}: {done.obstacle}")
    return None


def excusing(known: Iterable[Known], shrunk: Violation) -> Known | None:
    return next((each for each in known if each.excuses(shrunk)), None)
