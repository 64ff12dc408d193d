"""Users and tenants."""

from collections.abc import Iterator

from sessionspec.model.answers import nearest
from sessionspec.model.inputs import is_odd_name
from sessionspec.model.lifecycle import DeleteOwner, Purge, Reopen, owners
from sessionspec.model.operations import Birth, Op
from sessionspec.model.state import State
from sessionspec.model.text import planted_in

from ..observe.step import Failure, Read, Step
from ..observe.storage import Storage, Trace
from .comparisons import caused_by_the_step, has_more_than
from .invariant import invariant
from .turns import follows_another_owners_turn


def _has_two_owners(step: Step) -> bool:
    is_owner_deleted = isinstance(step.act, DeleteOwner) and bool(step.died)
    is_read = bool(step.observation) and (len(owners(step.after)) > 1 or is_owner_deleted)
    return is_read or follows_another_owners_turn(step)


@invariant("create_for", is_tested_by=_has_two_owners)
def owners_kept_apart(step: Step) -> Iterator[Failure]:
    """Nothing of one owner is shown to another or changed by another, and deleting an owner
    leaves nothing of them.

    Why: a store that serves many users is trusted first of all with this. Data crosses through a
    query that forgets its owner, an id that two of them use, a fork, or a late write.

    Not claimed: that two owners can hold one id: a store may refuse the second. Fields of the
    application are everybody's. No policy excuses anything here, though one may let a deleted
    owner's traces stay until the next purge or close.

    Broken by: a = create(owner="alice"); append(a, "mine"); b = recreate(a, owner="bruno");
    b has "mine".
    """
    state, actor = step.after, _acting_owner(step.act, step.after)
    if not owners(state):
        return
    if step.op.is_query and actor and not step.has_right_result:
        if _words_of_others(step.result, actor, state):
            yield step.wrong_result()
    for read in step.unexplained:
        reader, seen = _reading_owner(read, state), step.observation.answers[read]
        if reader is None:
            continue
        is_changed_by_another = actor not in (None, reader) and not step.as_it_was(read)
        shows_anothers = _words_of_others(seen, reader, state) or _has_anothers(step, read, reader)
        if shows_anothers:
            yield step.wrong_answer(read)
        elif is_changed_by_another or _has_outlived_its_owner(step, read, reader):
            yield from caused_by_the_step([step.wrong_answer(read)])
    for trace in step.evidence.get("traces_of_a_deleted_owner", ()):
        question = f"traces of a deleted owner in {trace.where}"
        yield Failure(trace.place, question, None, trace.found, is_harmless=True)


def _acting_owner(op: Op, state: State) -> str | None:
    if isinstance(op, DeleteOwner):
        return op.owner
    if isinstance(op, Birth):
        return op.owner_in(state)
    used = op.chats_named()
    return state.record(used[-1]).owner if used else None


def _reading_owner(read: Read, state: State) -> str | None:
    if read.method == "chats_of":
        return str(read.args[0])
    return state.record(read.chat).owner if read.chat and state.knows(read.chat) else None


def _words_of_others(seen: object, owner: str, state: State) -> set[str]:
    """The planted words in an answer that only other owners have written."""
    writes = [(_acting_owner(op, state), repr(op)) for op in state.history]
    own = planted_in(text for writer, text in writes if writer == owner)
    others = planted_in(text for writer, text in writes if writer != owner)
    return planted_in([repr(seen)]) & (others - own)


def _has_anothers(step: Step, read: Read, owner: str) -> bool:
    """A listing with another owner's id, or a surplus in a chat whose id another has used."""
    state, seen = step.after, step.observation.answers[read]
    everyone = [*state.chats.values(), *state.dead.values()]
    others = [chat for chat in everyone if chat.owner != owner]
    expected = nearest(step.expected(read), seen)
    if read.chat is not None:
        ids_used = {chat.id for chat in others if chat.messages or chat.dropped or chat.slots}
        return state.record(read.chat).id in ids_used and _has_something_new(seen, expected)
    if not (isinstance(seen, list) and isinstance(expected, list)):
        return False
    return any(seen.count(chat.id) > expected.count(chat.id) for chat in others)


def _has_something_new(seen: object, expected: object) -> bool:
    """A chat's own message that comes twice is nobody else's."""
    if isinstance(seen, list) and isinstance(expected, list):
        return len(seen) > len(expected) and any(item not in expected for item in seen)
    return has_more_than(seen, expected)


def _has_outlived_its_owner(step: Step, read: Read, owner: str) -> bool:
    """Whether it shows more than it should, just as its owner is deleted or first comes back."""
    seen = step.observation.answers[read]
    theirs = [op for op in step.history if _acting_owner(op, step.after) == owner]
    latest = theirs[-2:] if step.born else theirs[-1:]
    was_just_deleted = any(isinstance(op, DeleteOwner) for op in latest)
    return was_just_deleted and has_more_than(seen, nearest(step.expected(read), seen))


def traces_of_a_deleted_owner(step: Step, storage: Storage) -> list[Trace]:
    state, op = step.after, step.op
    if step.finishes_deletes and isinstance(op, Purge | Reopen):
        op = next(each for each in state.history[::-1] if not isinstance(each, Purge | Reopen))
    if not isinstance(op, DeleteOwner) or state.deletes_await or not storage.is_declared:
        return []
    owner = op.owner
    is_in_anothers_name = any(owner in other.lower() for other in owners(state) if other != owner)
    has_lingering_chats = any(state.record(name).owner == owner for name in state.lingering)
    if is_odd_name(owner) or is_in_anothers_name or has_lingering_chats:
        return []
    return list(storage.traces([owner], []))
