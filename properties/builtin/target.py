"""The built-in store, or a mutant of it, as a target."""

from attrs import evolve

from ..features import FEATURES
from ..host.inspection import facts
from ..targets.inspection import describe, with_faults
from ..targets.target import Target
from .adapter import StoreAdapter
from .feature import hazards, world
from .scenarios import SCENARIOS
from .world import Rigged, World

SECONDS_PER_APPEND = 0.00005


def builtin_target(name: str, store: type[Rigged] = Rigged) -> Target:
    """It is described unopened: a mutant that cannot open is a finding, and no broken adapter."""
    source = "object", type("World", (World,), {"store": store})
    bare = Target(name, source, (*FEATURES, world, hazards))
    described = describe(bare, facts(StoreAdapter(lambda _: store.__new__(store)), bare.parameters))
    complete = evolve(
        described.having("world", "upgrade", "files", "travel", "fast", "moderate"),
        journals=("rollback", "wal"),
        seconds_per_append=SECONDS_PER_APPEND,
        scenarios=tuple(SCENARIOS),
        warnings=(),
    )
    return with_faults(complete)
