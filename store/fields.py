"""Named JSON values that belong to a chat, to its owner, or to the whole application."""

from typing import Any, Literal

from . import checks, json_values
from .errors import InvalidInput
from .identity import Identity
from .values import Handle

MAX_FIELD_BYTES = 32 * 1024 * 1024
ONE_FIELD = "scope = ? AND holder = ? AND name = ?"

Scope = Literal["chat", "owner", "app"]


def _check(name: str, scope: Scope) -> None:
    checks.text("the field's name", name)
    if scope not in ("chat", "owner", "app"):
        raise InvalidInput(f"a scope is chat, owner or app, not {scope!r}")


class Fields(Identity):
    def set_field(self, chat: Handle, name: str, value: Any, *, scope: Scope = "chat") -> None:
        """Replace a field's value whole. Setting None unsets it."""
        _check(name, scope)
        encoded = json_values.encode("the field's value", value)
        if (size := checks.text("the field's value", encoded)) > MAX_FIELD_BYTES:
            raise InvalidInput(f"a field's value may take 32 MiB, and this takes {size:,} bytes")
        with self._writing(chat):
            key = *self._holder(chat, scope), name
            self._put_field(key, None if value is None else encoded)

    def get_field(self, chat: Handle, name: str, *, scope: Scope = "chat") -> Any:
        """The field's value, or None if it is unset."""
        _check(name, scope)
        with self._reading(chat):
            key = *self._holder(chat, scope), name
            rows = self._run(f"SELECT value FROM fields WHERE {ONE_FIELD}", *key)
            return json_values.decode(rows[0][0]) if rows else None

    def _holder(self, chat: Handle, scope: Scope) -> tuple[str, str]:
        """The scope and holder under which the chat's fields of this scope are stored."""
        if scope == "chat":
            return "chat", chat.incarnation
        if scope == "app":
            return "app", ""
        owner = self._info(chat).owner
        return ("unowned", "") if owner is None else ("owner", owner)  # "" is an owner too.

    def _put_field(self, key: tuple[str, str, str], encoded: str | None) -> None:
        self._drop_fields(f"{ONE_FIELD} AND value IS NOT ?", *key, encoded)
        if encoded is not None:
            self._run("INSERT OR IGNORE INTO fields VALUES (?, ?, ?, ?)", *key, encoded)

    def _drop_fields(self, which: str, *args: object) -> None:
        if self._run(f"DELETE FROM fields WHERE {which} RETURNING 1", *args):
            self._note_deletion()
