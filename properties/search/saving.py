"""Saves a seed for each new failure at once, so that nothing that ends the search can lose it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .. import scratch
from ..errors import CannotRun
from ..history import seeds
from ..history.signature import Signature
from ..history.violation import Violation
from ..targets.supervisor import Supervisor
from ..targets.target import Target
from .known import load_known
from .plain_test import plain_test
from .triage import MAX_SIGNATURES


class SeedFolder:
    """With no folder, it saves nothing."""

    def __init__(self, target: Target, folder: Path | None, problems: list[str]) -> None:
        self.target, self.folder, self.problems = target, folder, problems
        self._unshrunk: dict[Signature, Path] = {}

    def save_unshrunk(self, violation: Violation) -> None:
        has_room = len(self._unshrunk) < MAX_SIGNATURES
        if self.folder and has_room and violation.signature not in self._unshrunk:
            with self._writing():
                path = seeds.save(self.target.name, violation, self.folder / "unshrunk")
                self._unshrunk[violation.signature] = path

    def remove_unshrunk(self) -> None:
        for path in self._unshrunk.values():
            path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()

    def save(self, violation: Violation) -> Path | None:
        """Or give an earlier run's seed, if that still fails and would excuse this failure."""
        if not self.folder:
            return None
        for earlier in sorted(self.folder.glob(f"{violation.invariant}-*.json")):
            with suppress(CannotRun):  # A damaged neighbour must not cost us this finding.
                if self._stands_for(earlier, violation):
                    return earlier
        path = None
        with self._writing():
            path = seeds.save(self.target.name, violation, self.folder)
            if test := plain_test(self.target, violation):
                path.with_suffix(".py").write_text(test, encoding="utf-8")
        return path

    def _stands_for(self, path: Path, violation: Violation) -> bool:
        seed = seeds.load(path, self.target.kinds, self.target.invariants)
        if seed.target != self.target.name or not seed.is_shown_by(violation):
            return False
        with scratch.uninterrupted(), Supervisor(self.target) as supervisor:
            known = load_known(path, supervisor)
        return known is not None and known.excuses(violation)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = f"cannot save a seed in {self.folder}: {error.strerror}"
            if problem not in self.problems:
                self.problems.append(problem)
