"""The suite. In pytest, use `verify` and `regressions`. Every other name here is internal."""

from .testing import regressions, verify

__all__ = ["regressions", "verify"]
