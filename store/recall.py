"""Search over message text."""

from . import checks
from .database import Database
from .errors import InvalidInput
from .transcript import MESSAGE, decode, searchable
from .values import Handle, Hit

MAX_QUERY_WORDS = 1000


class Recall(Database):
    def search(self, chat: Handle, query: str, limit: int = 20) -> list[Hit]:
        """The chat's messages that have every word of the query.

        The best by BM25 comes first, and the newer of two equals. Case, accents and punctuation
        are ignored, so nothing in a query is syntax.
        """
        return self._search(query, limit, chat)

    def search_all(self, query: str, limit: int = 20) -> list[Hit]:
        """As `search`, in every chat."""
        return self._search(query, limit)

    def _search(self, query: str, limit: int, *within: Handle) -> list[Hit]:
        checks.text("the query", query)
        checks.count("limit", limit)
        with self._turn():
            expression = self._expression(query)
        with self._reading(*within):
            rows = self._run(
                f"""SELECT chats.id, incarnation, {MESSAGE} FROM recall
                CROSS JOIN messages ON messages.id = docid
                CROSS JOIN chats ON chats.id = messages.chat_id
                LEFT JOIN blobs ON blobs.id = docid
                WHERE recall MATCH ?1 AND (?2 IS NULL OR chats.id = ?2)
                ORDER BY rank_bm25(matchinfo(recall, 'pcnalx')), docid DESC LIMIT ?3""",
                expression,
                within[0].id if within else None,
                limit,
            )
        return [Hit(Handle(*row[:2]), decode(*row[2:])) for row in rows]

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
