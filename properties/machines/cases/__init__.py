"""The cases by rule: short histories that cover, in a fixed number, what chance covers slowly.

They are derived from what the target offers, extensions included. No case names a bug.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from random import Random
from typing import TypeVar

from attrs import evolve

from sessionspec.model.lifecycle import Reopen

from ...targets.target import Target
from ..aimed import Aimed, Ops, Scenario
from ..survey import Survey
from . import faults, inputs, races, sequences, surroundings, turns, upgrades
from .case import CORE, Case

T = TypeVar("T")
Pack = tuple[Scenario, ...]  # Cases that share a history.

# Each group, with how many of its cases share a history: twice that if the store is slow to open.
GROUPS = {
    "upgrades": 1,
    "inputs": 16,
    "endings": 8,
    "pairs": 10,
    "faults": 2,
    "races": 4,
    "first races": 1,
    "turns": 5,
    "held turns": 2,
    "restarts": 2,
    "first opens": 1,
    "surroundings": 5,
}


def cases_of(target: Target) -> list[Case]:
    survey = Survey(target)
    return [
        *inputs.cases(survey),
        *sequences.cases(survey),
        *faults.cases(target),
        *races.cases(target),
        *turns.cases(target),
        *upgrades.cases(survey),
        *surroundings.cases(target),
    ]


def packed(cases: list[Case], target: Target, random: Random) -> Iterator[Pack]:
    """The groups take turns, so that any prefix has its share of each."""
    groups = []
    for group, size in GROUPS.items():
        ordered = in_fair_order([each for each in cases if each.group == group], target, random)
        groups.append(_packs(ordered, size * (2 if target.is_slow_to_open else 1)))
    return taking_turns(groups)


def taking_turns(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each group, then the second of each, and so on."""
    return filter(None, chain.from_iterable(zip_longest(*groups)))


def in_fair_order(cases: list[Case], target: Target, random: Random) -> list[Case]:
    """Each operation, and each variant of a rule, has a case before any needs a second.

    Cases that combine the operations of several features are many, and seldom fail. So one that
    leaves the core operations comes a quarter as often, for each further feature that it has.
    """
    times_seen: Counter[object] = Counter()
    places = {}
    for case in random.sample(cases, len(cases)):
        others = (target.operations[name] for name in case.about if name not in CORE)
        distance = len({each.feature for each in others if each.calling.is_drawn})
        aspects = [(distance, aspect) for aspect in (*enumerate(case.about), *case.variant)]
        places[case] = (1 + min(times_seen[each] for each in aspects)) * 4**distance
        times_seen.update(aspects)
    return sorted(places, key=places.__getitem__)


def _packs(cases: list[Case], size: int) -> list[Pack]:
    packs: list[list[Scenario]] = []
    filling: dict[object, list[Scenario]] = {}
    for case in cases:
        key = case.options, case.company, case if case.needs_a_store_of_its_own else None
        if key not in filling or len(filling[key]) == size:
            filling[key] = []
            packs.append(filling[key])
        filling[key].append(case.scenario)
    return [(*pack, evolve(pack[-1], play=_reopen, title="", about=())) for pack in packs]


def _reopen(s: Aimed) -> Ops:
    """What the cases have left must be in the storage, and not only in memory. It is the last
    step of its history, after which everything is read."""
    if s.run.steps and not s.run.steps[-1].has_opened:
        yield Reopen()
