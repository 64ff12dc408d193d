"""A chat's messages."""

from collections.abc import Iterable

from . import checks, json_values
from .errors import InvalidInput, StaleSnapshot
from .identity import Identity
from .values import Handle, Message, Snapshot
from .words import searchable

MAX_MESSAGE_BYTES = 32 * 1024 * 1024
EVERY = -1  # As a LIMIT.

# Role, text and data, of `messages LEFT JOIN blobs`.
MESSAGE = "role, coalesce(blobs.text, messages.text), coalesce(blobs.data, messages.data)"

Encoded = tuple[str, str, str | None, int]


def decode(role: str, text: str, data: str | None) -> Message:
    return Message(role, text, None if data is None else json_values.decode(data))


def encode(message: Message) -> Encoded:
    """Role, text, data and their size."""
    checks.instance("a message", message, Message)
    data = None if message.data is None else json_values.encode("the message's data", message.data)
    size = _size(message.role, message.text, data)
    if size > MAX_MESSAGE_BYTES:
        raise InvalidInput(f"a message may take 32 MiB, and this one takes {size:,} bytes")
    return message.role, message.text, data, size


def _size(role: str, text: str, data: str | None) -> int:
    size = checks.text("the role", role) + checks.text("the message's text", text)
    return size + checks.text("the message's data", data or "")


class Transcripts(Identity):
    _INLINE_BYTES = 16 * 1024  # A larger message goes to the blob table.

    def append(self, chat: Handle, *messages: Message) -> None:
        """Add the messages, all or none."""
        rows = [encode(message) for message in messages]
        with self._writing(chat):
            self._add(chat, rows)

    def read(self, chat: Handle, last: int | None = None) -> list[Message]:
        """The messages in the order they were added: all of them, or the `last` few."""
        if last is not None:
            checks.count("last", last)
        with self._reading(chat):
            return self._messages(chat, EVERY if last is None else last)

    def count(self, chat: Handle) -> int:
        """How many messages the chat has."""
        with self._reading(chat):
            return int(self._run("SELECT count(*) FROM messages WHERE chat_id = ?", chat.id)[0][0])

    def clear(self, chat: Handle) -> None:
        """Drop every message. The chat keeps all else."""
        with self._writing(chat):
            self._drop(chat, EVERY)

    def rewind(self, chat: Handle, count: int) -> None:
        """Drop the last `count` messages, or as many as there are."""
        checks.count("count", count)
        with self._writing(chat):
            self._drop(chat, count)

    def fork(self, chat: Handle, keep: int | None = None) -> Handle:
        """Start a chat with this one's affiliation, owner and first `keep` messages, or all."""
        if keep is not None:
            checks.count("keep", keep)
        with self._writing():
            fork_id = self._claim()
            self._require(chat)
            info = self._info(chat)
            fork = self._insert(fork_id, info.affiliation, info.owner)
            # Copied as stored: an earlier release took data that is past today's limits.
            self._add(fork, ((*row, _size(*row)) for row in self._rows(chat)[:keep]))
            return fork

    def snapshot(self, chat: Handle) -> Snapshot:
        with self._reading(chat):
            return self._snapshot(chat)

    def rewrite(self, chat: Handle, snapshot: Snapshot, *messages: Message) -> None:
        """Replace the transcript, provided that it is still the one in `snapshot`."""
        rows = [encode(message) for message in messages]
        with self._writing(chat):
            self._require_unchanged(chat, snapshot)
            self._drop(chat, EVERY)
            self._add(chat, rows)

    def _snapshot(self, chat: Handle) -> Snapshot:
        [(revision,)] = self._run("SELECT revision FROM chats WHERE id = ?", chat.id)
        return Snapshot(chat, revision, tuple(self._messages(chat)))

    def _require_unchanged(self, chat: Handle, snapshot: Snapshot) -> None:
        # The revision alone would not do: a restore winds it back, and an older build ignores it.
        if not self._is_same(self._snapshot(chat), snapshot):
            raise StaleSnapshot(f"chat {chat.id} is not as it was when the snapshot was taken")

    def _is_same(self, now: Snapshot, then: Snapshot) -> bool:
        return (
            isinstance(then, Snapshot)
            and (now.chat, now.revision) == (then.chat, then.revision)
            and len(now.messages) == len(then.messages)
            and all(
                (a.role, a.text) == (b.role, b.text) and json_values.same(a.data, b.data)
                for a, b in zip(now.messages, then.messages, strict=True)
            )
        )

    def _messages(self, chat: Handle, last: int = EVERY) -> list[Message]:
        return [decode(*row) for row in self._rows(chat, last)]

    def _rows(self, chat: Handle, last: int = EVERY) -> list[tuple[str, str, str | None]]:
        rows = self._run(
            f"""SELECT {MESSAGE} FROM messages LEFT JOIN blobs USING (id)
            WHERE chat_id = ? ORDER BY id DESC LIMIT ?""",
            chat.id,
            last,
        )
        return rows[::-1]

    def _add(self, chat: Handle, rows: Iterable[Encoded]) -> None:
        for role, text, data, size in rows:
            large = size > self._INLINE_BYTES
            self._run(
                "INSERT INTO messages (chat_id, role, text, data, split) VALUES (?, ?, ?, ?, 2)",
                chat.id,
                role,
                *(("", None) if large else (text, data)),
            )
            if large:
                self._run("INSERT INTO blobs VALUES (last_insert_rowid(), ?, ?)", text, data)
            self._run(
                "INSERT INTO recall (docid, body, chat_id) VALUES (last_insert_rowid(), ?, ?)",
                searchable(text),
                chat.id,
            )
            self._revise(chat)

    def _drop(self, chat: Handle, count: int) -> None:
        last = "SELECT id FROM messages WHERE chat_id = ? ORDER BY id DESC LIMIT ?"
        self._run(f"DELETE FROM recall WHERE docid IN ({last})", chat.id, count)
        if self._run(f"DELETE FROM messages WHERE id IN ({last}) RETURNING id", chat.id, count):
            self._revise(chat)
            self._note_deletion()

    def _revise(self, chat: Handle) -> None:
        self._run("UPDATE chats SET revision = revision + 1 WHERE id = ?", chat.id)
