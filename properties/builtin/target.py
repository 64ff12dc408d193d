"""The built-in store, or a mutant of it, as a target."""

from attrs import evolve

from ..features import FEATURES
from ..host.inspection import facts
from ..targets.inspection import describe, with_faults
from ..targets.target import TRAITS, Target
from .adapter import StoreAdapter
from .environment import Environment, Rigged
from .feature import builtin
from .scenarios import SCENARIOS

SECONDS_PER_APPEND = 0.00005
SECONDS_PER_TURN = 0.005


def builtin_target(name: str, store: type[Rigged] = Rigged) -> Target:
    """It is described unopened: a mutant that cannot open is a finding, and no broken adapter."""
    source = "object", type("Environment", (Environment,), {"store": store})
    bare = Target(name, source, (*FEATURES, builtin))
    described = describe(bare, facts(StoreAdapter(lambda _: store.__new__(store)), bare.parameters))
    complete = evolve(
        described.having("built-in", *TRAITS, "upgrade", "files", "travel", "fast", "moderate"),
        policies=dict.fromkeys(Environment.configs, described.policy),
        seconds_per_append=SECONDS_PER_APPEND,
        seconds_per_turn=SECONDS_PER_TURN,
        scenarios=tuple(SCENARIOS),
        warnings=(),
    )
    return with_faults(complete)
