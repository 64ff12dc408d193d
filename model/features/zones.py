"""The time zone of the store's process. A history begins in UTC, and no answer depends on it."""

import re

from attrs import frozen

from ..lifecycle import Restart
from ..state import METHODS, State

ZONE_NAME = re.compile(r"[A-Za-z][\w+-]*(/[\w+-]+)*", re.ASCII)


@frozen
class SetZone(Restart):
    """Every connection is closed, and the store is opened in this zone, as on another host."""

    zone: str  # Such as "Asia/Kolkata".

    def why_malformed(self) -> str | None:
        return None if ZONE_NAME.fullmatch(self.zone) else 'a zone has a name like "Asia/Kolkata"'

    def why_not(self, state: State) -> str | None:
        if state.older_writer is not None:
            return "an older build stays in UTC"
        if state.is_open and "close" not in METHODS.of(state):
            return "a store that cannot be reopened gets its zone before it is opened"
        return None
