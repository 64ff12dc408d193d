"""The scenarios that suit any store. `aimed.py` says what a scenario is."""

from attrs import evolve

from . import bulk, content, faults, lifecycle, limits, processes, turns

OF_APPENDS = limits, bulk, processes  # They would try little on a target with only turns.

SCENARIOS = [
    evolve(each, needs=(*each.needs, "append")) if module in OF_APPENDS else each
    for module in (lifecycle, content, limits, faults, bulk, processes, turns)
    for each in module.SCENARIOS
]
