"""Which histories a search plays, and in what order."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, cycle, islice
from random import Random

from attrs import evolve, frozen

from ..run.options import RunOptions
from ..targets.target import Target
from .aimed import Scenario
from .cases import Pack, cases_of, packed, taking_turns
from .scenarios import SCENARIOS

# One round of the random histories, by their sources. The plain machine has over a third of it.
ROUND = (
    "scenarios", "plain", "scenarios", "bulk", "plain", "scenarios", "faults", "plain",
    "scenarios", "bulk", "plain", "scenarios", "scenarios", "plain",
)  # fmt: skip
OPTIONS = {
    "faults": RunOptions(is_traced=True),
    "upgrades": RunOptions(starts_on_old_build=True),
}
# The scenarios of each part that `verify(machine=...)` can ask for alone.
FOCUSED = {
    "identity": ("an_id_returns", "the_file_is_shared_with_an_older_build"),
    "inheritance": ("an_id_returns", "a_successor_looks_alike"),
    "usage": ("an_id_returns", "one_feature_over_and_over"),
}


@frozen
class Plan:
    """Of one history, which depends on nothing else."""

    source: str
    seed: str
    scenarios: Pack = ()  # With none, it is the plain machine's.
    length: int = 1  # How many times as long as a check's.


class Schedule:
    def __init__(self, target: Target, seed: int) -> None:
        self.target, self.seed = target, seed
        self.cases = cases_of(target)

    def opening(self, groups: list[list[Scenario]], early: Iterable[Plan]) -> Iterator[Plan]:
        """The groups of the opening pass take turns with each other, and with the first of the
        plans that follow it. So a search that ends early has had some of everything."""
        plans = [
            [Plan("opening", f"{self.seed} {each.title}", (each,)) for each in group]
            for group in groups
        ]
        return taking_turns([*plans, early])

    def everything(self, sources: Sequence[str] = ROUND, length: int = 1) -> Iterator[Plan]:
        """Two histories of cases for each random one, until every case has been played. From then
        on one for each three, with other values and points."""
        drawn = self.drawn(sources, length)
        for lap in count():
            packs = packed(self.cases, self.target, Random(f"{self.seed} {lap}"))
            for number, pack in enumerate(packs):
                yield Plan(pack[0].source, f"{self.seed} {lap} {number}", pack)
                yield from islice(drawn, 3 if lap else number % 2)

    def drawn(self, sources: Sequence[str], length: int = 1) -> Iterator[Plan]:
        """Where the target lacks what a source needs, its turn goes to the general scenarios."""
        streams = {name: self._in_turn(name) for name in {*sources, "scenarios", "upgrades"}}
        lacking = {name for name in streams if not self._scenarios(name)}
        for number, source in enumerate(cycle(sources)):
            # Half of a long search is as short as a check, for some bugs need a fresh store.
            seed, times = f"{self.seed} {number}", length if number % 2 else 1
            if source == "plain":
                yield Plan(source, seed, length=times)
                continue
            if source == "scenarios" and self.target.old and number % 2:
                source = "upgrades"
            if source in lacking:
                source = "scenarios"
            is_mixed = source == "scenarios" or source in FOCUSED
            size = (3 if self.target.can("moderate") else 2) * times if is_mixed else 1
            yield Plan(source, seed, tuple(islice(streams[source], size)))

    def _scenarios(self, source: str) -> list[Scenario]:
        """One that has a weight is there so many times."""
        every = (*SCENARIOS, *self.target.scenarios)
        offered = [each for each in every if self.target.can(*each.needs)]
        if names := FOCUSED.get(source):
            return [each for each in offered if getattr(each.play, "__name__", "") in names]
        return [each for each in offered if each.source == source]

    def _in_turn(self, source: str) -> Iterator[Scenario]:
        """Each comes once before any comes twice, so that a short search has them all."""
        weights, options = Counter(self._scenarios(source)), OPTIONS.get(source, RunOptions())
        random, turns = Random(f"{self.seed} {source}"), Counter[Scenario]()
        for lap in cycle(range(max(weights.values()))):
            due = [each for each in weights if weights[each] > lap]
            for each in due if source == "bulk" else random.sample(due, len(due)):
                yield evolve(each, options=options, turn=turns[each])
                turns[each] += 1
