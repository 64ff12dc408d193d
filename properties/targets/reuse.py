"""What a supervisor knows of a server that is slow to start, and so serves several histories."""

import re
from collections.abc import Mapping
from pathlib import Path

from attrs import define, frozen

from ..host.session import Call
from .process import Host

MAX_HISTORIES = 100  # On one server, whose storage each scan and each crash has to read.
MAX_UNCONFIRMED = 3  # Failures that a fresh server did not show, after which none is reused.
STEM = re.compile("^chat[_-]")  # Of the suite's plain ids.


@frozen
class Ids:
    """Sets one history's ids apart from those of the others on its server.

    The mark goes after the stem, so that chat_1 is still a prefix of chat_10. An odd id is left as
    it is, since a mark could undo what is odd about it.
    """

    mark: str = ""

    def stored(self, chat_id: str) -> str:
        return STEM.sub(lambda stem: stem[0] + self.mark, chat_id) if chat_id else chat_id

    def asked(self, stored_id: str) -> str:
        is_marked = self.mark and STEM.search(stored_id)
        return stored_id.replace(self.mark, "", 1) if is_marked else stored_id

    def marked(self, call: Call, parameters: Mapping[str, list[str]]) -> Call:
        """The call, with the stored form of its argument `id`."""
        via, method, arguments, keep = call
        if not self.mark or "id" not in (names := parameters.get(method.removeprefix("@"), [])):
            return call
        at = names.index("id")
        return (
            via,
            method,
            (*arguments[:at], self.stored(arguments[at]), *arguments[at + 1 :]),
            keep,
        )


@frozen
class KeptServer:
    host: Host
    folder: Path
    config: str
    histories: int  # How many it has served.

    @property
    def next_ids(self) -> Ids:
        return Ids(f"9{self.histories:03}9")


@define
class Reuse:
    kept: KeptServer | None = None
    unconfirmed: int = 0

    def take(self, config: str) -> KeptServer | None:
        kept = self.kept
        if kept is None or not kept.host.is_alive or kept.config != config:
            return None
        if self.unconfirmed >= MAX_UNCONFIRMED:
            return None
        self.kept = None
        return kept

    def offer(self, server: KeptServer) -> bool:
        """Whether it is kept."""
        if server.histories < MAX_HISTORIES:
            self.kept = server
        return self.kept is server
