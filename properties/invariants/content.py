"""Results, reads and text."""

from collections.abc import Iterator

from sessionspec.model.answers import allows, nearest, same
from sessionspec.model.features.compaction import CHANGED, SNAPSHOTS, Rewrite
from sessionspec.model.lifecycle import Reopen
from sessionspec.model.transcript import as_read

from ..observe.step import Failure, Step
from .comparisons import caused_by_the_step, changed_answers
from .invariant import Control, invariant
from .turns import BY_A_NEW_PROCESS, WITHOUT_RESTARTS, has_a_request


def _sees_messages(step: Step) -> bool:
    is_read = bool(step.observation) and any(chat.messages for chat in step.after.chats.values())
    return is_read or has_a_request(step)


@invariant(is_tested_by=_sees_messages, is_catch_all=True)
def matches_model(step: Step) -> Iterator[Failure]:
    """Every result and read that no other claim covers is one that the model allows.

    Why: whatever is left is caught here, from the order of messages to a `false` that comes back
    as `0`, an exception where none was due, or a store that dies or hangs.

    Not claimed: that odd input is accepted: a store may refuse it, but must keep what it accepts.
    Nor exact search scores.

    Broken by: a = create(); append(a, "it's"); search("it's") raises a syntax error.
    """
    if not step.has_right_result:
        yield step.wrong_result()
    yield from map(step.wrong_answer, step.unexplained)
    if step.strays:
        yield Failure("strays", "files outside the store's folder", [], list(step.strays))
    if step.born and step.policy.ids != "caller":
        born = step.after.chats[step.born]
        if holder := step.before.holder(born.id, born.owner):
            yield Failure("id", f"the id of {step.born}", "a free one", f"that of {holder}")


def _has_a_stale_snapshot(step: Step) -> bool:
    return all(outcome.result == CHANGED for outcome in step.allowed)


@invariant("rewrite", is_tested_by=_has_a_stale_snapshot)
def rewrite_loses_nothing(step: Step) -> Iterator[Failure]:
    """A rewrite never overwrites a message that it did not see.

    Why: compaction takes a snapshot, waits on a model, and writes a summary back. The user may
    have typed in the meantime.

    Not claimed: that the summary is faithful, or that a refused rewrite is tried again. If the
    messages are once more what the snapshot saw, a store may accept or refuse, unless its policy
    says that a change which was taken back still counts.

    Broken by: a = create(); snapshot(a); append(a, "wait"); rewrite(a, "summary"); it succeeds.
    """
    if not (isinstance(step.op, Rewrite) and step.op.chat in step.before.chats):
        return
    saw = SNAPSHOTS.of(step.before)[step.op.source].chat.messages
    overwrites = step.before.chats[step.op.chat].messages
    is_stale = not same(as_read(saw), as_read(overwrites)) or _has_a_stale_snapshot(step)
    if is_stale and not step.has_failed:
        yield step.wrong_result()


@invariant(is_tested_by=lambda step: step.is_refused and step.observation)
def refusals_change_nothing(step: Step) -> Iterator[Failure]:
    """A refused operation leaves every read as it was.

    Why: a caller who gets an error will retry or give up. Both are wrong if half of it happened.

    Not claimed: anything about errors of the disk (see all-or-nothing). A store whose batches are
    not atomic may keep the messages that came before an odd one.

    Broken by: a = create(); append(a, "fine", a lone surrogate) is refused; a has "fine".
    """
    if not step.is_refused:
        return
    has_kept_a_prefix = step.after.chats != step.before.chats
    if has_kept_a_prefix:  # Then that prefix is all that may have changed.
        changed = step.unexplained
    else:
        changed = [read for read in step.unexplained if not step.as_it_was(read)]
    yield from caused_by_the_step(map(step.wrong_answer, changed))


def _compares_connections(step: Step) -> bool:
    is_read = bool(step.observation and step.before.chats and (step.has_opened or step.second))
    return is_read or WITHOUT_RESTARTS in step.evidence


def _is_read_by_a_new_process(step: Step) -> bool:
    has_content = any(chat.messages or chat.slots for chat in step.after.chats.values())
    is_from_the_storage = step.is_new_process and not step.handles_had_text
    is_read = is_from_the_storage and has_content and bool(step.observation)
    return is_read or bool(step.evidence.get(BY_A_NEW_PROCESS))


NEW_PROCESS_READS = Control(
    _is_read_by_a_new_process,
    "no new process read the data back with nothing but handles: let a handle hold no text",
    needs=("travel",),
)


@invariant("close", is_tested_by=_compares_connections, controls=[NEW_PROCESS_READS])
def reopen_changes_nothing(step: Step) -> Iterator[Failure]:
    """Every connection, old or new, reads the same.

    Why: a cache, or a write that was never committed, looks right until the next start. And the
    tidying done at an open must spare files that it cannot account for: they may be a backup's.

    Control: a new process, with none of the old one's memory, reads the data back.

    Not claimed: that an open leaves alone what an older build left undone. The built-in store
    sweeps dead chats' rows, and makes affiliated chats private.

    Broken by: a = create(); checkpoint(a); lose_database(); reopen(); the files are gone.
    """
    if isinstance(step.op, Reopen) and not step.is_upgrade:
        if step.has_failed:
            yield step.wrong_result()
        yield from changed_answers(step)
    for read, there in step.second.answers.items():
        here, expected = step.observation.answers[read], step.expected(read)
        is_right_here = read not in step.unexplained  # If not, another claim has been broken.
        if is_right_here and not (same(here, there) or allows(expected, there)):
            question = read.text(step.second.via)
            yield Failure(read.method, question, nearest(expected, there), there, read)


def _erases_a_word_that_was_seen(step: Step) -> bool:
    return step.scan is not None and step.scan.erased > 0


SCAN_WORKS = Control(
    _erases_a_word_that_was_seen,
    "no text was seen in the folder's files before it was deleted: keep it there, unencoded",
)


@invariant("purge", is_tested_by=_erases_a_word_that_was_seen, controls=[SCAN_WORKS])
def text_is_erased(step: Step) -> Iterator[Failure]:
    """After a purge, deleted text is in no file's bytes.

    Why: SQLite keeps deleted text in free space, in index segments and in its log, where anyone
    with the file can read it. The suite plants words, sees them on disk, and then looks again.

    Control: the same scan found the words while their chat lived.

    Not claimed: erasure before the purge, from earlier backups, or from the disk's own free
    blocks. For the built-in store a reset, a backup and a clean close each count as a purge.

    Broken by: a = create(); append(a, "secret"); delete(a); purge(); the file has "secret".
    """
    if step.scan and step.scan.survivors:
        word, file = min(step.scan.survivors.items())
        yield Failure("bytes", f"deleted text in {file}", None, word, is_harmless=True)
