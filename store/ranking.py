"""BM25 scores of FTS4 matches. The lower score is the better."""

import math
import struct
from functools import lru_cache

from sqlite_fts4 import decode_matchinfo, rank_bm25


@lru_cache(maxsize=4096)  # Most matches of a common word share a few lengths and counts.
def score(matchinfo: bytes, sizes: bytes) -> float:
    """Score the first column, a word at a time: `rank_bm25` is quadratic in a query's words.

    It takes `matchinfo(table, 'pcnax')` and the row's entry in `table_docsize`. Asking matchinfo
    for the length too would double the cost of a match.
    """
    _, columns, rows, *rest = decode_matchinfo(matchinfo)
    average, length, hits = rest[0], _first_varint(sizes), rest[columns:]
    words = zip(hits[:: 3 * columns], hits[2 :: 3 * columns], strict=True)
    return math.fsum(_word_score(rows, average, length, *word) for word in words)


def _first_varint(data: bytes) -> int:
    """Seven bits a byte, the lowest first. The top bit says that more follow."""
    return data[0] if data[0] < 128 else data[0] - 128 + 128 * _first_varint(data[1:])


@lru_cache(maxsize=4096)
def _word_score(rows: int, average: int, length: int, occurrences: int, rows_with: int) -> float:
    # `rank_bm25` weighs a word by log((rows - rows_with + 0.5) / (rows_with + 0.5)), or by 0 once
    # half the rows have it. More rows make that log((rows + 1.5) / (rows_with + 0.5)), which is
    # always positive. And it ignores lengths if their average, a whole number, is 0.
    one_word = 1, 1, rows + rows_with + 1, max(average, 1), length, occurrences, 0, rows_with
    return float(rank_bm25(struct.pack("@8I", *one_word)))
