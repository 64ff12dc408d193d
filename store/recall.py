"""Search over message text."""

from . import checks, ranking
from .database import Database
from .errors import InvalidInput
from .transcript import MESSAGE, decode
from .values import Handle, Hit
from .words import searchable

MAX_QUERY_WORDS = 1000

ITS_CHAT = (
    "CROSS JOIN messages ON messages.id = docid CROSS JOIN chats ON chats.id = messages.chat_id"
)


class Recall(Database):
    def search(self, chat: Handle, query: str, limit: int = 20) -> list[Hit]:
        """The chat's messages that have every word of the query.

        The best by BM25 comes first, and the newer of two equals. Case, accents, punctuation and
        symbols are ignored, so nothing in a query is syntax.
        """
        expression = self._checked_expression(query, limit)
        with self._reading(chat):
            in_chat = "CROSS JOIN messages ON messages.id = docid AND messages.chat_id = ?"
            return self._hits(self._best(expression, limit, in_chat, chat.id))

    def search_all(self, query: str, limit: int = 20, *, owner: str | None = None) -> list[Hit]:
        """As `search`, in every chat, or in every chat of `owner`."""
        if owner is not None:
            checks.text("the owner", owner)
        expression = self._checked_expression(query, limit)
        with self._reading():
            if owner is not None:
                owned = f"{ITS_CHAT} AND chats.owner = ?"
                return self._hits(self._best(expression, limit, owned, owner))
            # Joining every match to its chat is slow, and matters only where an older build's
            # delete has left rows in the index.
            best = self._best(expression, limit)
            hits = self._hits(best)
            if len(hits) < len(best):
                hits = self._hits(self._best(expression, limit, ITS_CHAT))
            return hits

    def _best(self, expression: str, limit: int, joins: str = "", *args: object) -> list[int]:
        """The ids of the best matches that `joins` lets through, the best first."""
        try:
            # The newest are scored first, so that an older equal never enters the sorter.
            rows = self._run(
                f"""SELECT docid FROM (
                    SELECT docid, score(matchinfo(recall, 'pcnax'), size) AS score
                    FROM recall {joins} CROSS JOIN recall_docsize USING (docid)
                    WHERE recall MATCH ? ORDER BY recall.docid DESC LIMIT -1)
                ORDER BY score, docid DESC LIMIT ?""",
                *args,
                expression,
                limit,
            )
        finally:
            ranking.score.cache_clear()  # A long query's keys are large.
        return [docid for (docid,) in rows]

    def _hits(self, ids: list[int]) -> list[Hit]:
        rows = (
            row
            for docid in ids
            for row in self._run(
                f"""SELECT chats.id, incarnation, {MESSAGE} FROM messages
                JOIN chats ON chats.id = chat_id LEFT JOIN blobs ON blobs.id = messages.id
                WHERE messages.id = ?""",
                docid,
            )
        )
        return [Hit(Handle(*row[:2]), decode(*row[2:])) for row in rows]

    def _checked_expression(self, query: str, limit: int) -> str:
        checks.text("the query", query)
        checks.count("limit", limit)
        with self._turn():
            return self._expression(query)

    def _expression(self, query: str) -> str:
        """Split the query as the index splits text. Quoting alone would leave * and ^ active."""
        self._run(
            """CREATE VIRTUAL TABLE IF NOT EXISTS temp.words
            USING fts3tokenize (unicode61, "remove_diacritics=2")"""
        )
        words = self._run(
            "SELECT token FROM words WHERE input = ? LIMIT ?",
            searchable(query),
            MAX_QUERY_WORDS + 1,
        )
        if len(words) > MAX_QUERY_WORDS:
            raise InvalidInput("a query may have at most 1,000 words")
        return " ".join(f'"{word}"' for (word,) in dict.fromkeys(words))

    def _reindex(self) -> None:
        """Split into words again what an older build has indexed."""
        for (first,) in self._run("DELETE FROM chores WHERE name = 'reindex' RETURNING token"):
            self._run(
                """UPDATE recall SET body = searchable(body)
                WHERE docid >= ? AND body != searchable(body)""",
                first,
            )
