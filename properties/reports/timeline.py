"""A failing history, laid out with a lane per chat."""

from collections import Counter
from itertools import zip_longest

from attrs import frozen

from sessionspec.model.features.held_turns import Hold
from sessionspec.model.operations import Birth, Op, parts
from sessionspec.model.races import Race

from ..history.text import call
from ..history.violation import Violation

MAX_LANES = 12  # Beyond this, a chat that only takes part in races gets no lane of its own.


@frozen
class Lane:
    chat: str
    id: str  # Empty if the chat never came to be.
    is_shared: bool  # Whether another chat of the history has the same id.
    heir_of: str | None  # The chat that held the id before.
    owner: str | None


@frozen
class Step:
    text: str
    lane: Lane | None  # None for a step of the whole store, or a race.
    remarks: list[str]
    born: list[Lane]
    racers: list[list[str]]
    before: frozenset[str]  # The chats that are alive.
    after: frozenset[str]


def timeline(violation: Violation) -> tuple[list[Lane], list[Step]]:
    lanes, steps = _lanes(violation), list[Step]()
    for op, note, alive in zip_longest(violation.trace, violation.notes, violation.alive):
        *_, core = [op] if isinstance(op, Race) else parts(op)
        names = [part.chat for part in parts(op) if isinstance(part, Birth)]
        racers = [[*map(call, lane)] for lane in op.lanes] if isinstance(op, Race) else []
        remarks = ["refused"] if note == "refused" else []
        if op.look and len(steps) + 1 < len(violation.trace):
            remarks.append("then read all")
        steps.append(
            Step(
                text=_race(op) if isinstance(op, Race) else call(op),
                lane=lanes.get(_chat(core)),
                remarks=remarks,
                born=[lanes[name] for name in names if name in lanes and lanes[name].id],
                racers=racers,
                before=steps[-1].after if steps else frozenset(),
                after=frozenset(alive or ()),
            )
        )
    return list(lanes.values()), steps


def _chat(op: Op) -> str:
    return getattr(op, "chat", None) or ""


def _race(race: Race) -> str:
    clauses = [f"race by {race.by}"]
    if isinstance(race, Hold):
        clauses.append(f"the turn held within the {race.within} of round {race.round}")
    if race.turns:
        clauses.append(f"in turns of {', '.join(map(str, race.turns))} statements")
    if race.kill_after is not None:
        clauses.append(f"killed after {race.kill_after} operations")
    if race.at is not None:
        clauses.append(f"the first held at point {race.at}")
    return ", ".join(clauses)


def _lanes(violation: Violation) -> dict[str, Lane]:
    ids = {chat.name: chat.id for chat in violation.chats}
    owners = {chat.name: chat.owner for chat in violation.chats}
    counts = Counter(ids.values())
    holders: dict[str, str] = {}  # The latest chat to have each id.
    lanes = {}
    for name in dict.fromkeys(_chat(part) for op in violation.trace for part in parts(op)):
        if name:
            chat_id = ids.get(name, "")
            heir_of = holders.get(chat_id) if chat_id else None
            lanes[name] = Lane(name, chat_id, counts[chat_id] > 1, heir_of, owners.get(name))
            holders[chat_id] = name
    if len(lanes) <= MAX_LANES:
        return lanes
    calm = [op for op in violation.trace if not isinstance(op, Race)]
    seen_alone = {_chat(part) for op in calm for part in parts(op)}
    return {name: lane for name, lane in lanes.items() if name in seen_alone or lane.is_shared}
