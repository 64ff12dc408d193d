"""Runs regression seeds. Nothing here needs Hypothesis."""

from collections.abc import Iterable
from pathlib import Path

from attrs import frozen

from . import seeds
from .errors import CannotRun
from .invariants import INVARIANTS
from .invariants.base import needs_in_words
from .loading import is_ours
from .notation import name_of, printable
from .possible import lacking, meaningless
from .results import Finding, Result, Tally
from .runner import Run, Violation
from .seeds import Seed
from .target import Target


@frozen
class Replay:
    seed: Seed
    violations: list[Violation]
    notes: list[str]
    obstacle: str = ""  # Why the seed cannot be run on this target.

    @property
    def same(self) -> Violation | None:
        """The seed's own failure, if it is still there."""
        alike = [found for found in self.violations if found.invariant == self.seed.invariant]
        return next(
            (v for v in alike if v.key[1] == self.seed.subject), alike[0] if alike else None
        )

    @property
    def verdict(self) -> str:
        if self.violations:
            return "still there" if self.same else "fails in another way"
        return "cannot be run" if self.obstacle else "fixed"


def own_target(path: Path, seed: Seed) -> str:
    """A seed is data: it cannot have a module imported or a command started."""
    if not is_ours(seed.target):
        named = printable(repr(seed.target))
        raise CannotRun(
            f"{path}: a seed cannot make {named} run; pass it as --target if you trust it"
        )
    return seed.target


def replay(seed: Seed, target: Target, tally: Tally) -> Replay:
    invariant = INVARIANTS[seed.invariant]
    if not invariant.applies(target):
        return Replay(seed, [], [], f"{invariant.name} needs {invariant.unlocked_by(target)}")
    for op in seed.operations:
        if need := lacking(target, op):
            return Replay(seed, [], [], f"{name_of(op)} needs {needs_in_words([need])}")
    tally.examples += 1
    journal = seed.journal if seed.journal in target.journals else target.journals[0]
    with Run(target, journal) as run:
        for number, op in enumerate(seed.operations, 1):
            if run.over:
                break
            if reason := meaningless(run.state, op):
                return Replay(seed, run.violations, run.notes, f"at operation {number}, {reason}")
            tally.count(run.apply(op, final=number == len(seed.operations)), run.exercised)
        obstacle = "the check of a race ran out of time" if run.over and not run.violations else ""
        return Replay(seed, run.violations, run.notes, obstacle)


def mark_known(result: Result, paths: Iterable[Path]) -> None:
    """Replay the seeds of violations that the user already knows of."""
    for path in seeds.find(paths):
        done = replay(seeds.load(path), result.target, Tally())
        if done.obstacle and not done.same:
            raise CannotRun(f"{path} cannot be run on {result.target.name}: {done.obstacle}")
        if not done.same:
            result.fixed.append(path)
        elif all(done.same.key != finding.violation.key for finding in result.findings):
            result.findings.append(Finding(done.same, path, known=True))


def save_once(target: Target, violation: Violation, folder: Path) -> Path:
    """Save a seed, unless one in the folder already fails in the same way."""
    for path in sorted(folder.glob(f"{violation.invariant}-*.json")):
        try:
            seed = seeds.load(path)
        except CannotRun:
            continue  # A damaged neighbour must not cost us this finding.
        is_alike = (seed.target, seed.subject) == (target.name, violation.key[1])
        if is_alike and replay(seed, target, Tally()).same:
            return path
    return seeds.save(target.name, violation, folder)
