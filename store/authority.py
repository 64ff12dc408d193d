"""What a chat may do: its grants and its tier."""

from . import checks
from .database import Database
from .errors import RunHoldsNoGrants
from .values import AuditEntry, Handle


def _check_scope(extension: str, affiliation: str) -> None:
    checks.text("the extension", extension)
    checks.text("the affiliation", affiliation)


class Authority(Database):
    def grant(self, chat: Handle, extension: str, affiliation: str) -> None:
        """Approve an extension for models of one affiliation, in this chat and its runs."""
        _check_scope(extension, affiliation)
        with self._writing(chat):
            if self._run("SELECT 1 FROM chats WHERE id = ? AND is_run", chat.id):
                raise RunHoldsNoGrants(f"{chat.id} is a sub-agent run: grant to its parent")
            self._run(
                """INSERT INTO grants (chat_id, incarnation, extension, affiliation, at)
                VALUES (?, ?, ?, ?, ?)""",
                chat.id,
                chat.incarnation,
                extension,
                affiliation,
                self._now(),
            )

    def revoke(self, chat: Handle, extension: str, affiliation: str) -> None:
        """Withdraw this chat's own grant, if it has one."""
        _check_scope(extension, affiliation)
        with self._writing(chat):
            self._run(
                "DELETE FROM grants WHERE incarnation = ? AND extension = ? AND affiliation = ?",
                chat.incarnation,
                extension,
                affiliation,
            )

    def is_granted(self, chat: Handle, extension: str, affiliation: str) -> bool:
        """Whether the chat, or the living chat that its line of runs began in, has the grant."""
        _check_scope(extension, affiliation)
        with self._reading(chat):
            # The limit ends a line that damage has made a loop.
            return bool(
                self._run(
                    """WITH RECURSIVE line AS (
                        SELECT id, incarnation, parent, is_run FROM chats WHERE id = ?
                        UNION ALL SELECT chats.id, chats.incarnation, chats.parent, chats.is_run
                        FROM line JOIN chats ON chats.incarnation = line.parent
                        LIMIT (SELECT max(rowid) FROM chats))
                    SELECT 1 FROM line CROSS JOIN grants ON grants.incarnation = line.incarnation
                    WHERE NOT is_run AND extension = ? AND affiliation = ?""",
                    chat.id,
                    extension,
                    affiliation,
                )
            )

    def declassify(self, chat: Handle) -> None:
        """Make the chat public for good, and write an audit entry."""
        with self._writing(chat):
            self._run("UPDATE chats SET private = 0 WHERE id = ?", chat.id)
            self._run(
                "INSERT INTO audit (chat_id, incarnation, at) VALUES (?, ?, ?)",
                chat.id,
                chat.incarnation,
                self._now(),
            )

    def audit(self) -> list[AuditEntry]:
        """Every declassification, oldest first, those of deleted chats included."""
        with self._turn():
            rows = self._run("SELECT chat_id, incarnation, at FROM audit ORDER BY id")
        return [AuditEntry(Handle(chat_id, incarnation), at) for chat_id, incarnation, at in rows]

    def _backfill_tiers(self) -> None:
        """An older build leaves affiliated chats public."""
        self._run(
            """UPDATE chats SET private = 1 WHERE affiliation IS NOT NULL AND NOT private
            AND incarnation NOT IN (SELECT incarnation FROM audit)"""
        )
