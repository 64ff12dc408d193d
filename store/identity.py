"""Ids, incarnations, and the chats that hold them."""

import re
import secrets
from datetime import UTC, datetime

from . import checks
from .database import Database
from .errors import InvalidInput
from .values import ChatInfo, Handle


class Identity(Database):
    def create(
        self, *, affiliation: str | None = None, prefix: str | None = None, owner: str | None = None
    ) -> Handle:
        """Start a chat. One with a model affiliation is private until it is declassified."""
        if affiliation is not None:
            checks.text("the affiliation", affiliation)
        if owner is not None:
            checks.text("the owner", owner)
        if prefix is not None:
            checks.text("the prefix", prefix)
        if prefix is not None and not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", prefix):
            raise InvalidInput(f"a prefix is 1 to 64 ASCII letters, digits, _ or -, not {prefix!r}")
        with self._writing():
            return self._insert(self._claim(prefix), affiliation, owner)

    def spawn(self, parent: Handle) -> Handle:
        """Start a sub-agent run, with its parent's affiliation and owner."""
        with self._writing():
            run_id = self._claim()
            self._require(parent)
            info = self._info(parent)
            return self._insert(run_id, info.affiliation, info.owner, parent)

    def lookup(self, chat_id: str) -> Handle | None:
        """The handle of the chat that holds this id now."""
        checks.text("the id", chat_id)
        with self._turn():
            rows = self._run("SELECT id, incarnation FROM chats WHERE id = ?", chat_id)
        return Handle(*rows[0]) if rows else None

    def chats(self) -> list[Handle]:
        """Every living chat, by prefix and then by number."""
        with self._turn():
            rows = self._run("SELECT id, incarnation FROM chats ORDER BY stem, number")
        return [Handle(*row) for row in rows]

    def chats_of(self, owner: str | None) -> list[Handle]:
        """The living chats of exactly this owner, or with none, in the order of `chats`."""
        if owner is not None:
            checks.text("the owner", owner)
        with self._turn():
            rows = self._run(
                "SELECT id, incarnation FROM chats WHERE owner IS ? ORDER BY stem, number", owner
            )
        return [Handle(*row) for row in rows]

    def page(self, cursor: str | None, size: int) -> tuple[list[Handle], str | None]:
        """Up to `size` chats in the order of `chats`, and the next cursor, or None at the end.

        Start with None. A walk gives each chat that lives throughout it exactly once.
        """
        if cursor is not None:
            checks.text("the cursor", cursor)
        checks.count("size", size, least=1)
        with self._turn():
            # The cursor is the last id given, which has a place in the order even once deleted.
            rows = self._run(
                """SELECT id, incarnation FROM chats WHERE (stem, number, id) > (?1, ?2, ?3)
                ORDER BY stem, number, id LIMIT ?4""",
                *self._place(cursor or ""),
                size + 1,
            )
        chats = [Handle(*row) for row in rows[:size]]
        return chats, chats[-1].id if len(rows) > size else None

    def _place(self, chat_id: str) -> tuple[str, int, str]:
        stem = chat_id.rstrip("0123456789")
        [(number,)] = self._run("SELECT CAST(? AS INTEGER)", chat_id.removeprefix(stem))
        return stem, number, chat_id

    def info(self, chat: Handle) -> ChatInfo:
        with self._reading(chat):
            return self._info(chat)

    def _info(self, chat: Handle) -> ChatInfo:
        [(affiliation, private, owner, *parent)] = self._run(
            """SELECT chat.affiliation, chat.private, chat.owner, above.id, above.incarnation
            FROM chats chat LEFT JOIN chats above ON above.incarnation = chat.parent
            WHERE chat.id = ?""",
            chat.id,
        )
        return ChatInfo(affiliation, bool(private), Handle(*parent) if parent[0] else None, owner)

    def _claim(self, prefix: str | None = None) -> str:
        """Mint an id. The mark is a floor: an older build may have gone past it."""
        stem = (prefix or f"{datetime.fromtimestamp(self._now(), UTC):%Y%m%d}") + "_"
        [(number,)] = self._run(
            """INSERT INTO marks SELECT ?1, coalesce(max(number), 0) + 1 FROM chats WHERE stem = ?1
            ON CONFLICT DO UPDATE SET number = max(number + 1, excluded.number) RETURNING number""",
            stem,
        )
        return f"{stem}{number}"

    def _insert(
        self, chat_id: str, affiliation: str | None, owner: str | None, parent: Handle | None = None
    ) -> Handle:
        chat = Handle(chat_id, secrets.token_hex(16))
        self._run(
            """INSERT INTO chats (id, incarnation, created_at, affiliation, parent_id, parent,
                owner, private, is_run)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?4 IS NOT NULL, ?6 IS NOT NULL)""",
            chat.id,
            chat.incarnation,
            self._now(),
            affiliation,
            parent and parent.id,
            parent and parent.incarnation,
            owner,
        )
        return chat

    def _raise_marks(self, ids: str, *args: object) -> None:
        """Put the marks at or above each id that the query `ids` selects."""
        self._run(
            f"""INSERT INTO marks SELECT stem, CAST(substr(id, length(stem) + 1) AS INTEGER)
            FROM (SELECT id, rtrim(id, '0123456789') AS stem FROM ({ids})) WHERE true
            ON CONFLICT DO UPDATE SET number = excluded.number WHERE excluded.number > number""",
            *args,
        )
