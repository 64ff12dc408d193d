"""Saves each finding at once, so that nothing that ends the search can lose it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .. import scratch
from ..errors import CannotRun
from ..history import seeds
from ..history.violation import Violation
from ..run.replay import play
from ..targets.supervisor import Supervisor
from ..targets.target import Target
from .findings import Finding
from .plain_test import plain_test

MAX_UNSHRUNK = 25


class Keeper:
    def __init__(self, target: Target, folder: Path | None, problems: list[str]) -> None:
        self.target, self.folder, self.problems = target, folder, problems
        self._unshrunk: dict[tuple[str, str], Path] = {}
        self._leads: dict[Finding, Violation] = {}
        self._written: set[Path] = set()  # By this search, which may therefore remove them.

    def keep_unshrunk(self, violation: Violation) -> None:
        if not self.folder or violation.symptom in self._unshrunk:
            return
        if len(self._unshrunk) < MAX_UNSHRUNK:
            with self._writing():
                path = seeds.save(self.target.name, violation, self.folder / "unshrunk")
                self._unshrunk[violation.symptom] = path

    def keep(self, findings: Collection[Finding], dropped: Iterable[Finding]) -> None:
        """One seed for each finding: that of its lead, which a shorter one may replace."""
        if not self.folder:
            return
        outdated = [finding.path for finding in dropped]
        for finding in findings:
            if not finding.known and self._leads.get(finding) is not finding.violation:
                outdated.append(finding.path)
                self._leads[finding] = finding.violation
                finding.path = self._save(self.folder, finding.violation)
        in_use = {finding.path for finding in findings}
        for path in self._written.intersection(outdated).difference(in_use):
            path.unlink(missing_ok=True)
            path.with_suffix(".py").unlink(missing_ok=True)

    def finish(self) -> None:
        for path in self._unshrunk.values():
            path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()

    def _save(self, folder: Path, violation: Violation) -> Path | None:
        for earlier in sorted(folder.glob(f"{violation.invariant}-*.json")):
            with suppress(CannotRun):  # A damaged neighbour must not cost us this finding.
                if self._stands_for(earlier, violation):
                    return earlier
        path = None
        with self._writing():
            path = seeds.save(self.target.name, violation, folder)
            self._written.add(path)
            if test := plain_test(self.target, violation):
                path.with_suffix(".py").write_text(test, encoding="utf-8")
        return path

    def _stands_for(self, path: Path, violation: Violation) -> bool:
        """Whether that seed takes the same steps to the same failure, whatever its values."""
        seed = seeds.load(path, self.target.kinds, self.target.invariants)
        if (seed.target, seed.subject) != (self.target.name, violation.full_subject):
            return False
        if [op.name for op in seed.operations] != [op.name for op in violation.trace]:
            return False
        if (seed.operations, seed.journal) == (violation.trace, violation.journal):
            return True
        if path in self._written:  # It is another finding's, or about to be replaced.
            return False
        with scratch.uninterrupted(), Supervisor(self.target) as supervisor:
            found = play(supervisor, seed.operations, seed.journal, violation)
        return any(each.key == violation.key for each in found)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = f"cannot save a seed in {self.folder}: {error.strerror}"
            if problem not in self.problems:
                self.problems.append(problem)
