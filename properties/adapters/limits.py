"""Histories about which some stores promise nothing. An adapter that lists one says why."""

from sessionspec.model.races import Race

from ..extend import Birth, Feature, OnChat, Op, State

one_writer = Feature("one writer to a chat")


@one_writer.precondition
def two_writers(state: State, op: Op) -> str | None:
    """A write may still race a read, a delete, or a write to another chat."""
    if not isinstance(op, Race):
        return None
    ids = {name: state.record(name).id for name in _known_chats(state, op)}
    for birth in op.wrapped():
        if isinstance(birth, Birth) and all(map(state.knows, birth.chats_named())):
            ids[birth.chat] = birth.id_in(state) or birth.chat
    written = [{ids.get(each.chat) for each in _writes(lane)} for lane in op.lanes]
    if sum(map(len, written)) > len(set().union(*written)):
        return "the store leaves it to its caller to have one writer to a chat at a time"
    return None


def _known_chats(state: State, race: Race) -> list[str]:
    return [name for op in race.wrapped() for name in op.chats_named() if state.knows(name)]


def _writes(lane: tuple[Op, ...]) -> list[OnChat]:
    return [op for op in lane if isinstance(op, OnChat) and op.when_late in ("message", "write")]
