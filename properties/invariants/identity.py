"""Ids, handles, and what becomes of a dead chat."""

from collections.abc import Callable, Iterable, Iterator

from sessionspec.model.answers import GONE, Anything, allows, nearest
from sessionspec.model.features.runs import Spawn
from sessionspec.model.inputs import is_odd_name
from sessionspec.model.lifecycle import Create, ForgetIds, Fork, split_id
from sessionspec.model.state import Chat, State
from sessionspec.model.text import planted_in

from ..history.signature import without_generated_names
from ..observe.step import Failure, Step
from ..observe.storage import Search, Storage
from .comparisons import caused_by_the_step, changed_answers, has_more_than
from .invariant import Control, invariant
from .turns import follows_a_dead_chats_turn

SAMPLE = 8  # Of a dead chat's messages, how many to look for at each end.
SHORTEST_DISTINCTIVE_ID = 5  # A shorter one, or one of digits alone, could match a date by chance.
MINTING = Create | Spawn | Fork
NOTHING_FOUND = Search()


def _follows_a_chat_with_belongings(step: Step) -> bool:
    dead = (step.before.dead[name] for name in step.predecessors)
    is_read = bool(step.observation) and any(map(_owned_something, dead))
    return is_read or follows_a_dead_chats_turn(step)


def _owned_something(chat: Chat) -> bool:
    return bool(chat.messages or chat.slots)


@invariant(is_tested_by=_follows_a_chat_with_belongings)
def no_inheritance(step: Step) -> Iterator[Failure]:
    """A new chat has nothing it was not given.

    Why: ids come back, through a delete, a restored backup or an older build. The next holder
    must not get the dead chat's approvals, messages, files or bill, nor usage booked to it late.

    Not claimed: that ids never come back. A fork is given its source's messages, a run sees its
    parent's grants, and any chat sees its owner's fields.

    Broken by: a = create(); grant(a, "db", "clinic"); delete(a); b = recreate(a); b is granted.
    """
    if step.born is None:
        return
    for read, seen in step.answers(of=[step.born]):
        if read.method in ("parent", "is_private") or isinstance(step.expected(read), Anything):
            continue
        could_be_given = (nearest(each, seen) for each in step.expected_in_any_outcome(read))
        if all(has_more_than(seen, given) for given in could_be_given):
            yield step.wrong_answer(read)


def _mints_past_a_dead_id(step: Step) -> bool:
    if not (step.born and isinstance(step.act, MINTING)):
        return False
    prefix, _ = split_id(step.after.chats[step.born].id)
    return any(split_id(chat.id)[0] == prefix for chat in step.before.dead.values())


@invariant("monotone", is_tested_by=_mints_past_a_dead_id)
def monotone_ids(step: Step) -> Iterator[Failure]:
    """Under one prefix, each new number exceeds every earlier one.

    Why: logs, links and other programs remember ids. One that is never minted twice is the
    first defence against inheritance.

    Not claimed: anything about ids that the database cannot know of, because its marks were lost
    or wound back. Even then a new number exceeds those present, and in the built-in store those
    that any row still names at an open.

    Broken by: a = create(); delete(a); b = create(); b has the id of a.
    """
    if step.born and isinstance(step.act, MINTING):
        yield from below(step, earlier_ids(step.before))


def earlier_ids(state: State) -> Iterator[str]:
    """Those of the living chats, and all that the store has minted since it last forgot."""
    yield from (chat.id for chat in state.chats.values())
    for op in reversed(state.history):
        if isinstance(op, ForgetIds):
            return
        if isinstance(op, MINTING):
            yield state.record(op.chat).id


def highest_number(prefix: str, ids: Iterable[str]) -> int:
    return max((number for start, number in map(split_id, ids) if start == prefix), default=-1)


def below(step: Step, ids: Iterable[str]) -> Iterator[Failure]:
    """A failure, if the new chat's number does not exceed that of each of these ids."""
    chat_id = step.after.record(step.born or "").id
    prefix, number = split_id(chat_id)
    if number <= (highest := highest_number(prefix, ids)):
        is_free = all(chat.id != chat_id for chat in step.before.chats.values())
        least = f"{prefix}{highest + 1} or later"
        yield Failure("id", f"the id of {step.born}", least, chat_id, is_harmless=is_free)


def _excused_by_policy(step: Step) -> list[str]:
    return [step.outcome.waiver] if step.outcome.waiver and step.is_late else []


@invariant(is_tested_by=lambda step: step.is_late, waivers=_excused_by_policy)
def stale_handles_refused(step: Step) -> Iterator[Failure]:
    """A dead chat's handle neither revives it nor touches its successor.

    Why: a reply still streaming, or usage that arrives late, holds a handle across the delete.
    Dropped in silence it hides lost spend, and accepted it lands in somebody else's chat.

    Not claimed: a refusal, where the adapter's policy says that a late write is ignored or starts
    the chat afresh, or that a handle is only an id and so names the id's next holder. The result
    shows each of those as a waiver.

    Broken by: a = create(); delete(a); append(a, "late"); the append succeeds.
    """
    if step.policy.handles == "incarnation":
        for read, _ in step.answers(of=step.after.dead):
            yield step.wrong_answer(read, GONE)
    if step.dead_handle is None:
        return
    if not any(allows(outcome.result, step.result) for outcome in step.allowed):
        yield from caused_by_the_step([step.wrong_result()])
    elif step.outcome.waiver:  # It may have an effect, but only that of a living handle.
        yield from caused_by_the_step(map(step.wrong_answer, step.unexplained))
    else:
        yield from changed_answers(step)


def _deletes_belongings(step: Step) -> bool:
    if step.after.deletes_await:
        return False
    names = step.after.dead if step.finishes_deletes else step.died
    dead = (step.after.dead[name] for name in names if name not in step.after.lingering)
    return "traces_of_dead_chats" in step.evidence and any(map(_owned_something, dead))


def _files_out_of_sight(step: Step) -> Iterator[str]:
    for file, why in _found(step, traces_of_dead_chats).unjudged.items():
        yield f"{without_generated_names(file)} was not searched, since {why}: add dump_storage()"


def _ends_a_chat(step: Step) -> bool:
    return bool(step.died) or step.finishes_deletes


def _kept_by_design(step: Step) -> Iterator[str]:
    """What `kept_tables` hides: a dead chat's traces, or all the text of the living."""
    if _ends_a_chat(step):
        kept, whose = _found(step, traces_of_dead_chats).kept, "traces of a dead chat"
    else:
        living = _found(step, words_of_living_chats)
        kept, whose = [] if living.traces else living.kept, "all that could be found of a chat"
    for trace in kept:
        yield f"kept_tables: {without_generated_names(trace.place)} had {whose}"


def _found(step: Step, observer: Callable[[Step, Storage], Search]) -> Search:
    search: Search = step.evidence.get(observer.__name__, NOTHING_FOUND)
    return search


SCAN_WORKS = Control(
    lambda step: _found(step, words_of_living_chats).traces,
    "the scan found no living chat's text among records that it could read in the folder:"
    " add dump_storage()",
    can_be_waived=True,
)


@invariant(
    "storage",
    is_tested_by=_deletes_belongings,
    controls=[SCAN_WORKS],
    blind_spots=_files_out_of_sight,
    waivers=_kept_by_design,
)
def nothing_left_behind(step: Step) -> Iterator[Failure]:
    """After a delete, no table, index, file or key names the chat or holds its text.

    Why: a row that no read shows today is what the id's next holder inherits tomorrow. So this
    is read from the storage itself, with no knowledge of the schema.

    Control: the same scan finds a living chat's planted word.

    Not claimed: anything about places kept by design, such as an audit ledger, or about bytes in
    free pages (see text-is-erased). What an older build deleted may stay until the next open, and
    text that a fork shared may stay while any chat that ever had it lives. Where the adapter
    declares no `database` or `dump_storage`, only text is looked for. A policy may let traces stay
    until the next purge, or the next close.

    Broken by: a = create(); grant(a, "db", "clinic"); delete(a); the grants table names a.
    """
    if not (traces := _found(step, traces_of_dead_chats).traces):
        return
    # To store a late write is another bug than to delete too little.
    is_late = any(each.dead_handle and not each.op.is_query for each in step.backwards())
    for trace in traces:
        question = f"traces of a dead chat in {trace.where}"
        yield Failure(
            trace.place, question, None, trace.found, is_harmless=True, follows_a_late_write=is_late
        )


def words_of_living_chats(step: Step, storage: Storage) -> Search:
    """The control. It is made until it has worked, a chat has died, or a fault may have left a
    stray copy."""
    if step.after.dead or step.after.lingering:
        return Search()
    earlier: Search = storage.earlier.get("words_of_living_chats", NOTHING_FOUND)
    if earlier.traces:
        return earlier
    return storage.search([], _planted(step.after.chats.values(), SAMPLE))


def traces_of_dead_chats(step: Step, storage: Storage) -> Search:
    """Their planted words and their ids, but for any that something living could account for."""
    state = step.after
    gone = {name: chat for name, chat in state.dead.items() if name not in state.lingering}
    if not gone or state.deletes_await:
        return Search()
    staying = [*state.chats.values(), *map(state.record, state.lingering)]
    words_in_use = _planted(staying) | planted_in([repr(_shared_values(state))])
    words = _planted(gone.values(), SAMPLE) - words_in_use
    ids: set[str] = set()
    if storage.is_declared:
        incarnations = (storage.incarnations.get(name, "") for name in gone)
        ids = {each for each in incarnations if len(each) > SHORTEST_DISTINCTIVE_ID}
        ids |= {chat.id for chat in gone.values() if _is_distinctive(chat.id, staying, state)}
    return storage.search(ids, words)


def _planted(chats: Iterable[Chat], sample: int | None = None) -> set[str]:
    texts = []
    for chat in chats:
        said = chat.messages + chat.dropped
        if sample and len(said) > 2 * sample:
            said = said[:sample] + said[-sample:]
        texts += [message.text for message in said]
        texts += map(repr, chat.slots.values())
    return planted_in(texts)


def _shared_values(state: State) -> list[object]:
    return [value for shared, value in state.shared.items() if shared.is_in_database]


def _is_distinctive(dead_id: str, staying: list[Chat], state: State) -> bool:
    """Whether a dead chat's id could be in the storage for no other reason."""
    if len(dead_id) < SHORTEST_DISTINCTIVE_ID or dead_id.isdigit():
        return False
    if state.policy.ids == "caller" and is_odd_name(dead_id):
        return False
    if any(chat.id == dead_id for chat in staying):
        return False
    odd_names = (f"{chat.id} {chat.owner}" for chat in staying if _has_odd_name(chat, state))
    return not any(dead_id in names.lower() for names in odd_names)


def _has_odd_name(chat: Chat, state: State) -> bool:
    return is_odd_name(chat.owner) or (state.policy.ids == "caller" and is_odd_name(chat.id))
