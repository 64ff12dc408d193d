"""Drives a store in another process, over JSON Lines."""

from .errors import CannotRun
from .target import Target


def child_target(command: str) -> Target:
    raise CannotRun("exec targets are not available yet")
