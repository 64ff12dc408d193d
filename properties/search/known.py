"""Known seeds, and which failures they excuse.

A seed for `create; append; reopen`, after which the read has lost a message, excuses a failure
with that signature whose shrunk history is `create; append; fork; reopen`. It does not excuse
`create; append; rewind`, which loses a message with no reopen, and so must be another bug.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from attrs import frozen

from sessionspec.model.faults import Fault
from sessionspec.model.operations import Op, parts

from ..errors import CannotRun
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

    def has_signature_of(self, found: Violation) -> bool:
        return found.signature.has(self.signature)

    def excuses(self, shrunk: Violation) -> bool:
        theirs = iter(part.name for op in shrunk.trace for part in parts(op))
        are_in_order = all(kind in theirs for kind in _kinds(self.violation.trace))
        return self.has_signature_of(shrunk) and are_in_order


def _kinds(trace: Sequence[Op]) -> list[str]:
    """A last fault, and what it struck, are in the signature, where they can be deleted."""
    ops = trace[:-1] if isinstance(trace[-1], Fault) else trace
    return [part.name for op in ops for part in parts(op)]


def load_known(path: Path, supervisor: Supervisor) -> Known | None:
    """None if the seed's failure is gone. One that shows no signature has that of its replay."""
    target = supervisor.target
    seed = load_seed(path, target)
    done = replay(seed, supervisor, Tally())
    if done.same:
        return Known(path, done.same, seed.signature or done.same.signature.parts, seed.reason)
    if done.obstacle:
        raise CannotRun(f"{path} cannot be run on {target.name}: {done.obstacle}")
    return None


def excusing(known: Iterable[Known], shrunk: Violation) -> Known | None:
    return next((each for each in known if each.excuses(shrunk)), None)
