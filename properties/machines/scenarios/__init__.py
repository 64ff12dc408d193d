"""The scenarios that suit any store. `aimed.py` says what a scenario is."""

from . import bulk, content, faults, lifecycle, limits, processes, races

SCENARIOS = [
    each
    for module in (lifecycle, content, limits, faults, races, bulk, processes)
    for each in module.SCENARIOS
]
