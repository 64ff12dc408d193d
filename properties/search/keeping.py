"""Saves what a search finds as soon as it is found, so that nothing that ends the search loses it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from ..errors import CannotRun
from ..history import seeds
from ..history.violation import Violation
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
        if (
            self.folder
            and violation.symptom not in self._unshrunk
            and len(self._unshrunk) < MAX_UNSHRUNK
        ):
            folder = self.folder / "unshrunk"
            if path := self._writing(
                folder, lambda: seeds.save(self.target.name, violation, folder)
            ):
                self._unshrunk[violation.symptom] = path

    def keep(self, findings: Iterable[Finding], dropped: Iterable[Finding]) -> None:
        """One seed for each finding: that of its lead, which a shorter one may replace."""
        outdated = [finding.path for finding in dropped]
        for finding in findings if self.folder else ():
            if not finding.known and self._leads.get(finding) is not finding.violation:
                outdated.append(finding.path)
                self._leads[finding] = finding.violation
                finding.path = self._save(finding.violation)
        for path in self._written.intersection(outdated).difference(each.path for each in findings):
            path.unlink(missing_ok=True)
            path.with_suffix(".py").unlink(missing_ok=True)

    def finish(self) -> None:
        for path in self._unshrunk.values():
            path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()

    def _save(self, violation: Violation) -> Path | None:
        folder = self.folder
        assert folder
        if earlier := self._saved_already(folder, violation):
            return earlier
        if path := self._writing(folder, lambda: seeds.save(self.target.name, violation, folder)):
            self._written.add(path)
            if test := plain_test(self.target, violation):
                self._writing(
                    folder, lambda: path.with_suffix(".py").write_text(test, encoding="utf-8")
                )
        return path

    def _saved_already(self, folder: Path, violation: Violation) -> Path | None:
        """A seed with the same steps and the same failure, whatever its values."""
        for path in sorted(folder.glob(f"{violation.invariant}-*.json")):
            with suppress(CannotRun):  # A damaged neighbour must not cost us this finding.
                seed = seeds.load(path, self.target.kinds, self.target.invariants)
                is_alike = (seed.target, seed.subject) == (self.target.name, violation.full_subject)
                has_same_steps = [op.name for op in seed.operations] == [
                    op.name for op in violation.trace
                ]
                if is_alike and has_same_steps and seed.difference in ("", violation.difference):
                    return path
        return None

    def _writing(self, folder: Path, write: Callable[[], object]) -> Path | None:
        try:
            written = write()
        except OSError as error:
            problem = f"cannot save a seed in {self.folder}: {error.strerror}"
            self.problems += [problem] * (problem not in self.problems)
            return None
        return written if isinstance(written, Path) else folder
