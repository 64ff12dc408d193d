"""BM25 scores from FTS4's `matchinfo(table, 'pcnalx')`. The lower score is the better."""

import math
import struct
from functools import lru_cache

from sqlite_fts4 import decode_matchinfo, rank_bm25


@lru_cache(maxsize=4096)  # Most matches of a common word share a few lengths and counts.
def score(matchinfo: bytes) -> float:
    """Score the first column, a word at a time: `rank_bm25` is quadratic in a query's words."""
    _, columns, rows, *rest = decode_matchinfo(matchinfo)
    average, length, hits = rest[0], rest[columns], rest[2 * columns :]
    words = zip(hits[:: 3 * columns], hits[2 :: 3 * columns], strict=True)
    return math.fsum(_word_score(rows, average, length, *word) for word in words)


@lru_cache(maxsize=4096)
def _word_score(rows: int, average: int, length: int, occurrences: int, rows_with: int) -> float:
    # `rank_bm25` weighs a word by log((rows - rows_with + 0.5) / (rows_with + 0.5)), or by 0 once
    # half the rows have it. More rows make that log((rows + 1.5) / (rows_with + 0.5)), which is
    # always positive. And it ignores lengths if their average, a whole number, is 0.
    one_word = 1, 1, rows + rows_with + 1, max(average, 1), length, occurrences, 0, rows_with
    return float(rank_bm25(struct.pack("@8I", *one_word)))
