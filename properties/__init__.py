"""The suite. These names and those in `extend` are public, as are the shipped adapters' classes."""

from .testing import regressions, state_machine, verify

__all__ = ["regressions", "state_machine", "verify"]
