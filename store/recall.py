"""Search over message text."""

from enum import Enum
from itertools import islice

from . import checks, ranking
from .database import Database
from .errors import InvalidInput
from .transcript import MESSAGE, decode
from .values import Handle, Hit
from .words import phrases

MAX_QUERY_WORDS = 1000
MAX_QUERY_TOKENS = 10_000

ITS_CHAT = (
    "CROSS JOIN messages ON messages.id = docid CROSS JOIN chats ON chats.id = messages.chat_id"
)


class Owners(Enum):
    """No value that a chat's owner could have may stand for everyone."""

    ALL = "all"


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

    def search_all(
        self, query: str, limit: int = 20, *, owner: str | Owners | None = Owners.ALL
    ) -> list[Hit]:
        """As `search`, in every chat, or in those of `owner`. None means those with no owner."""
        if owner is not None and owner is not Owners.ALL:
            checks.text("the owner", owner)
        expression = self._checked_expression(query, limit)
        with self._reading():
            if owner is not Owners.ALL:
                owned = f"{ITS_CHAT} AND chats.owner IS ?"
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
        words = list(islice(phrases(query), MAX_QUERY_WORDS + 1))
        if len(words) > MAX_QUERY_WORDS:
            raise InvalidInput("a query may have at most 1,000 words")
        quoted, room = [], MAX_QUERY_TOKENS
        for word in words:
            tokens = self._tokens(word, room + 1)
            room -= len(tokens)
            if room < 0:
                raise InvalidInput("a query may have at most 10,000 characters of unspaced scripts")
            if tokens:
                quoted.append('"' + " ".join(tokens) + '"')
        return " ".join(dict.fromkeys(quoted))

    def _tokens(self, word: str, limit: int) -> list[str]:
        if word.isascii() and word.isalnum():
            return [word.lower()]
        rows = self._run("SELECT token FROM words WHERE input = ? LIMIT ?", word, limit)
        return [token for (token,) in rows]

    def _reindex(self) -> None:
        """Split into words again what an older build has indexed."""
        for (first,) in self._run("DELETE FROM chores WHERE name = 'split' RETURNING token"):
            self._run(
                """UPDATE recall SET body = fresh.body FROM (
                    SELECT id, searchable(CAST(coalesce(blobs.text, messages.text) AS BLOB)) AS body
                    FROM messages LEFT JOIN blobs USING (id) WHERE id >= ?) AS fresh
                WHERE docid = fresh.id AND recall.body != fresh.body""",
                first,
            )
