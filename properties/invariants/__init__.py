"""The spec. Each invariant is a pure function of one step, and its docstring is its claim.

A function yields a `Failure` for each thing that it finds wrong. It is stated over the history
and over what was observed. `matches-model` alone asks no more than whether the model agrees.
"""

from . import identity, owners, usage, content, turns, authority, faults, races, upgrades  # isort: skip
from . import aliasing, promises  # isort: skip
from .invariant import INVARIANTS, Invariant

__all__ = [
    "INVARIANTS",
    "Invariant",
    "aliasing",
    "authority",
    "content",
    "faults",
    "identity",
    "owners",
    "promises",
    "races",
    "turns",
    "upgrades",
    "usage",
]
