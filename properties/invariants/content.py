"""Results, reads and text."""

from itertools import combinations

from sessionspec.model import operations as ops
from sessionspec.model.state import CHANGED, split_id
from sessionspec.model.text import words

from ..moment import Moment, question
from ..notation import call
from .base import invariant


@invariant()
def matches_model(now: Moment) -> bool:
    """Every result and every read equals the model's.

    Why: whatever no narrower claim covers is caught here, from the order of messages to text
    that comes back altered, or an exception where none was due.

    Not claimed: exact search scores. Where a store ranks by BM25, a message with more of a rare
    word in no more text must come first, and of equals the newer.

    Broken by: a = create(); append(a, "it's"); search("it's") raises a syntax error.
    """
    now.expect_result()
    now.expect_reads()
    if now.look:
        for read in filter(now.is_only_misread, now.look.wrong):
            now.expect("tail", question(read), now.look.wrong[read], now.look.seen[read])
    if now.born and (holder := now.before.holder(now.after.ids[now.born])):
        now.diverge("id", f"the id of {now.born}", "a free one", f"that of {holder}")
    if now.born and "world" in now.target.capabilities:
        _expect_exact_id(now, now.after.ids[now.born])
    if isinstance(now.op, ops.Search) and now.after.policy.queries == "ranked-words":
        _expect_ranking(now, now.op)
    return bool(now.look) and any(chat.messages for chat in now.after.db.chats.values())


def _expect_exact_id(now: Moment, chat_id: str) -> None:
    """The prefix is the UTC day unless one was asked for, and no number is skipped."""
    if isinstance(now.op, ops.Create | ops.Spawn | ops.Fork):
        prefix = (getattr(now.op, "prefix", None) or f"{now.before.now:%Y%m%d}") + "_"
        used = [n for p, n in map(split_id, now.before.ids.values()) if p == prefix]
        most = max(used, default=0) + 1
        if chat_id not in [f"{prefix}{number}" for number in range(1, most + 1)]:
            now.expect("id", f"the id of {now.born}", f"{prefix}{most} at most", chat_id)


def _expect_ranking(now: Moment, search: ops.Search) -> None:
    db, wanted = now.after.db, set(words(search.query))
    if not isinstance(now.result, list) or len(wanted) != 1 or db.unswept:
        return
    [word] = wanted
    everything = [words(m.text) for chat in db.chats.values() for m in chat.messages]
    is_rare = 2 * sum(word in message for message in everything) < len(everything)
    age = {(chat.id, m.text): n for chat in db.chats.values() for n, m in enumerate(chat.messages)}
    for first, second in combinations(now.result[:20], 2):
        (a, b) = (words(text) for _, text in (first, second))
        more, shorter = b.count(word) - a.count(word), len(a) - len(b)
        is_better = is_rare and min(more, shorter) >= 0 and more + shorter > 0
        is_equal = not is_rare or more == shorter == 0
        is_newer = first[0] == second[0] and age.get(second, 0) > age.get(first, 0)
        if is_better or (is_equal and is_newer and len(set(now.result)) == len(now.result)):
            now.expect("ranking", f"the earlier hit of {call(search)}", second[1], first[1])
            return


@invariant("rewrite")
def rewrite_loses_nothing(now: Moment) -> bool:
    """A rewrite never overwrites a message that it did not see.

    Why: compaction takes a snapshot, waits on a model, and writes a summary back. The user may
    have typed in the meantime.

    Not claimed: that the summary is faithful, or that a refused rewrite is tried again.

    Broken by: a = create(); snapshot(a); append(a, "wait"); rewrite(a, "summary"); it succeeds.
    """
    if now.expected != CHANGED:
        return False
    now.expect_result()
    now.expect_reads()
    return True


@invariant()
def refusals_change_nothing(now: Moment) -> bool:
    """A refused operation leaves every read as it was.

    Why: a caller who gets an error will retry or give up. Both are wrong if half of it happened.

    Not claimed: anything about errors of the disk (see all-or-nothing).

    Broken by: a = create(); append(a, "fine", a lone surrogate) is refused; a has "fine".
    """
    if not (now.refused and now.look):
        return False
    now.expect_reads()
    return True


@invariant("purge")
def text_is_erased(now: Moment) -> bool:
    """After a purge, deleted text is in no file's bytes.

    Why: SQLite keeps deleted text in free space, in index segments and in its log, where anyone
    with the file can read it. The suite plants words, sees them on disk, and then looks again.

    Not claimed: erasure before the purge, from earlier backups, or from the disk's own free
    blocks. For the built-in store a reset, a backup and a clean close each count as a purge.

    Broken by: a = create(); append(a, "secret"); delete(a); purge(); the file has "secret".
    """
    if not now.scan:
        return False
    for word, file in sorted(now.scan.survivors.items())[:1]:
        now.expect("bytes", f"deleted text in {file}", None, word)
    return now.scan.erased > 0
