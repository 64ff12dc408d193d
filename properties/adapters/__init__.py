"""Adapters for other projects' stores."""

from ..errors import CannotRun
from ..target import Target

SHIPPED: dict[str, str] = {}


def shipped_target(name: str) -> Target:
    raise CannotRun(name)
