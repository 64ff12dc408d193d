"""How much a search has done."""

from collections import Counter

import attrs
from attrs import define, field

from sessionspec.model.operations import Birth
from sessionspec.model.races import NEVER, Race

from ..observe.step import Step
from ..targets.target import Target
from .runner import Run


@define
class Tally:
    examples: int = 0
    undecided: int = 0  # Histories that ended where nothing more could be said.
    kills: int = 0  # Real processes killed before their work was done.
    crowded: int = 0  # Chats made by processes that raced.
    operations: Counter[str] = field(factory=Counter)
    exercised: Counter[str] = field(factory=Counter)
    situations: Counter[str] = field(factory=Counter)
    sources: Counter[str] = field(factory=Counter)  # Examples, by the source that made them.
    waived: Counter[tuple[str, str]] = field(factory=Counter)  # By invariant and policy.
    blind_spots: Counter[tuple[str, str]] = field(factory=Counter)  # By invariant and reason.
    controls: Counter[tuple[str, str]] = field(factory=Counter)  # By invariant and kind of fault.
    opening: Counter[str] = field(factory=Counter)  # The opening pass's histories, by title.
    cases: Counter[tuple[str, str]] = field(factory=Counter)  # Those played, by group and title.
    unplayable: Counter[tuple[str, str]] = field(factory=Counter)  # Those the model ruled out.

    @property
    def steps(self) -> int:
        return self.operations.total()

    def add(self, other: "Tally") -> None:
        for each in attrs.fields(Tally):
            setattr(self, each.name, getattr(self, each.name) + getattr(other, each.name))

    def count_examples(self, source: str, number: int) -> None:
        self.examples += number
        self.sources[source] += number

    def count(self, run: Run) -> None:
        """Take in a history that has been played."""
        self.undecided += run.is_undecided
        for number, step in enumerate(run.steps, 1):
            broken = {each.invariant for each in run.violations if len(each.trace) == number}
            self._count_step(step, broken, run.target)

    def _count_step(self, step: Step, broken: set[str], target: Target) -> None:
        self.operations[step.op.name] += 1
        tested = {each.name for each in target.applying if each.is_tested_by(step)}
        self.exercised.update(tested | broken)
        self.situations.update(each.name for each in target.situations if each.is_reached(step))
        for invariant in target.applying:
            name = invariant.name
            for waiver in invariant.waivers(step):
                self.waived[name, waiver] += 1
            for reason in invariant.blind_spots(step):
                self.blind_spots[name, reason] += 1
            for control in invariant.controls:
                if control.is_seen(step):
                    self.controls[name, control.kind] += 1
        if step.race and isinstance(step.op, Race) and step.op.by == "processes":
            calls = [call for lane in step.race.calls for call in lane]
            self.kills += any(call.end == NEVER for call in calls)
            if len(step.race.calls) > 1:
                self.crowded += sum(isinstance(call.op, Birth) for call in calls)
