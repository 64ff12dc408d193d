"""The model: all that a correct store may do with one operation, and may answer to one read.

An operation's own `apply` says what it does to a living chat. This module adds what holds for all
of them: ids that are taken, dead handles, and the freedom to refuse what is odd.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from attrs import evolve

from .answers import BAD_INPUT, GONE, ID_TAKEN, ODD_INPUT, OneOf, Refusal
from .inputs import is_odd_name, normalised
from .lifecycle import Recreate, Reopen
from .operations import Birth, Effect, OnChat, Op, Outcome
from .state import Chat, State

MAX_ODD_PIECES = 20  # How far into a batch an odd piece is looked for.


def step(state: State, op: Op, minted: str | None = None) -> list[Outcome]:
    """The allowed outcomes, the most usual first. `minted` is the id that a store has picked."""
    if refusal := _required_refusal(state, op):
        return [Outcome(state, refusal)]
    if isinstance(op, Birth):
        outcomes = _birth(state, op, minted)
    elif isinstance(op, OnChat):
        outcomes = _use_handle(state, evolve(op, chat=state.aliases.get(op.chat, op.chat)))
    else:
        outcomes = _apply(state, op)
    if op.is_odd(state.policy):
        outcomes += [Outcome(stopped, ODD_INPUT) for stopped in _up_to_an_odd_piece(state, op)]
    return outcomes


def opened(state: State) -> State:
    return step(state, Reopen())[0].state


def answer(state: State, read: Callable[..., object], chat: str | None, *args: object) -> object:
    """What a read may give. `read` is a function of a feature, which gets only living chats."""
    if chat is None:
        return read(state, *args)
    if chat not in state.chats:
        return GONE if state.policy.handles == "incarnation" else OneOf(([], GONE, ODD_INPUT))
    expected = read(state, chat, *args)
    return OneOf((expected, ODD_INPUT)) if _may_be_refused_yet(state, chat) else expected


def answer_by_a_rule(state: State, method: str, chat: str | None) -> object:
    """What another feature says that a read of a living chat, or of the store, may give."""
    for rule in state.rules if chat is None or chat in state.chats else ():
        if rule.answers and (allowed := rule.answers(state, method, chat)) is not None:
            return allowed
    return None


def why_not(state: State, op: Op) -> str | None:
    """Why `op` cannot come next: it names what does not exist, or nothing is claimed of it."""
    if isinstance(op, Birth) and state.knows(op.chat):
        return f"the name {op.chat} is taken"
    for name in op.chats_named():
        if not state.knows(name):
            return f"chat {name} was never created"
    for rule in state.rules:
        if rule.why_not and (reason := rule.why_not(state, op)):
            return reason
    return (
        op.why_not(state)
        or _why_not_late(state, op)
        or _why_not_where_it_lands(state, op)
        or _why_not_that_id(state, op)
    )


def _required_refusal(state: State, op: Op) -> Refusal | None:
    if state.policy.bad_input == "refused" and op.is_bad():
        return BAD_INPUT
    refusals = (rule.refuses(state, op) for rule in state.rules if rule.refuses)
    return next(filter(None, refusals), None)


def _apply(state: State, op: Op, start: State | None = None) -> list[Outcome]:
    """The operation's own effect on `start`, and then the rules'. A refusal leaves `state`."""
    outcomes = []
    for effect in _listed(op, op.apply(start or state)):
        if isinstance(effect, Refusal):
            outcomes.append(Outcome(state, effect))
            continue
        outcome = effect if isinstance(effect, Outcome) else Outcome(effect)
        if not (op.is_query or isinstance(outcome.result, Refusal | OneOf | None)):
            raise TypeError(f"{type(op).__name__} has a result, so it must set is_query = True")
        outcomes.append(evolve(outcome, state=taken_effect(state, op, outcome.state)))
    return outcomes


def _listed(op: Op, effect: Effect) -> Sequence[State | Refusal | Outcome]:
    effects: Sequence[Any] = effect if isinstance(effect, list | tuple) else [effect]
    if not (effects and all(isinstance(each, State | Refusal | Outcome) for each in effects)):
        raise TypeError(
            f"{type(op).__name__}.apply must return a State, a Refusal, an Outcome"
            f" or a list of them, not {effect!r}"
        )
    return effects


def taken_effect(before: State, op: Op, after: State) -> State:
    """Enter the operation in the history, and let each feature's rule follow it."""
    if op.is_query and after is before:
        return after
    if isinstance(op, OnChat) and op.when_late in ("message", "write"):
        chat = after.chats.get(op.chat)
        if chat and not chat.is_written and _holds_something(chat):
            after = after.with_chat(op.chat, evolve(chat, is_written=True))
    after = evolve(after, history=(*after.history, op))
    for rule in after.rules:
        if rule.follows:
            after = rule.follows(before, op, after)
    return after


def _holds_something(chat: Chat) -> bool:
    return bool(chat.messages or chat.slots)


def _birth(state: State, op: Birth, minted: str | None) -> list[Outcome]:
    asked, owner = op.id_in(state), op.owner_in(state)
    chat_id = asked if asked is not None else minted
    rivals = [name for name, chat in state.chats.items() if chat.id == chat_id]
    if asked is not None and (holder := state.holder(asked, owner)):
        # A store may refuse a living chat's id, or hand back that chat. That changes nothing in
        # it, though it may count as a write.
        same_chat = state.with_messages(holder, state.chats[holder].messages)
        same_chat = evolve(same_chat, aliases={**state.aliases, op.chat: holder})
        return [_refused_as_taken(state, op), Outcome(same_chat)]
    outcomes = _apply(state, op, with_newborn(state, op, chat_id or ""))
    # Another owner has the id, or a tombstone does. The new chat is refused, or is separate.
    if asked is not None and (rivals or _may_have_a_tombstone(state, asked)):
        outcomes.append(_refused_as_taken(state, op))
    elif _reuses_an_odd_name(state, op):
        outcomes.append(Outcome(state, ODD_INPUT))
    return outcomes


def _refused_as_taken(state: State, op: Birth) -> Outcome:
    """Any error will do, unless the store has promised one that its callers can catch. An odd name
    may still be refused for being odd."""
    by_any_error = state.policy.taken_id == "any-error" or _reuses_an_odd_name(state, op)
    return Outcome(state, evolve(ID_TAKEN, by_any_error=by_any_error))


def _may_have_a_tombstone(state: State, chat_id: str | None) -> bool:
    """A store that defers its deletes may keep a dead chat's id taken until the purge."""
    return "purge" in state.deletes_await and any(c.id == chat_id for c in state.dead.values())


def _reuses_an_odd_name(state: State, op: Birth) -> bool:
    """It comes from a chat that the store may not have taken in yet, or asks for its names."""
    if any(_may_be_refused_yet(state, source) for source in op.chats_named()):
        return True
    is_odd = _is_odd_id(state, op.id_in(state)) or is_odd_name(op.owner_in(state))
    return isinstance(op, Recreate) and is_odd


def with_newborn(state: State, op: Birth, chat_id: str) -> State:
    return state.with_chat(op.chat, Chat(chat_id, op.owner_in(state), born=state.clock))


def _use_handle(state: State, op: OnChat) -> list[Outcome]:
    outcomes = _apply(state, op) if op.chat in state.chats else _use_dead_handle(state, op)
    reached = state.successor(op.chat) or op.chat
    if _may_be_refused_yet(state, reached):
        outcomes.append(Outcome(state, ODD_INPUT))
    return outcomes


def _use_dead_handle(state: State, op: OnChat) -> list[Outcome]:
    """A store may refuse a dead handle, unless it has promised to start the chat afresh."""
    policy, refused = state.policy, Outcome(state, GONE)
    if policy.handles == "incarnation":
        return [refused]
    if successor := state.successor(op.chat):
        if policy.handles == "writes" and op.when_late != "removal":
            return [refused]
        waiver = f'handles="{policy.handles}": a dead handle acted on its successor'
        acted = _apply(state, evolve(op, chat=successor))
        return [*(evolve(outcome, waiver=waiver) for outcome in acted), refused]
    ignored = Outcome(state, [] if op.is_query else None)
    if op.when_late == "write" and policy.late_metadata == "afresh":
        waiver = 'late_metadata="afresh": a late write started its chat again'
        return [refused, ignored, *_afresh(state, op, waiver)]
    if op.when_late not in ("message", "usage"):
        return [refused, ignored]
    key = "late_usage" if op.when_late == "usage" else "late_write"
    declared = getattr(policy, key)
    waiver = 'late_write="afresh": a late message started its chat again'
    afresh = _afresh(state, op, waiver) if declared == "afresh" else []
    if _has_rival(state, op.chat):  # Whatever it does, it must leave the other owner's chat alone.
        return [refused, ignored, *afresh]
    if declared == "ignored":
        return [refused, evolve(ignored, waiver=f'{key}="ignored": a late write raised nothing')]
    return afresh or [refused]


def _afresh(state: State, op: OnChat, waiver: str) -> list[Outcome]:
    return [evolve(outcome, waiver=waiver) for outcome in _apply(state, op, _revived(state, op))]


def _revived(state: State, op: OnChat) -> State:
    """With the dead chat started again, and empty."""
    old = state.dead[op.chat]
    new = Chat(old.id, old.owner, born=state.clock, edits=old.edits + 1)
    return evolve(
        state.with_chat(op.chat, new),
        dead={name: chat for name, chat in state.dead.items() if name != op.chat},
        history=(*state.history, Recreate(op.chat, op.chat)),
    )


def _may_be_refused_yet(state: State, name: str) -> bool:
    """A store with no real create first sees an odd id, or a taken one, when it is used."""
    chat = state.record(name)
    if chat.is_written:
        return name not in state.chats and _has_rival(state, name)
    return _is_odd_id(state, chat.id) or is_odd_name(chat.owner) or _has_rival(state, name)


def _is_odd_id(state: State, chat_id: str | None) -> bool:
    return state.policy.ids == "caller" and is_odd_name(chat_id)


def _has_rival(state: State, name: str) -> bool:
    """Whether another owner has a living chat under this one's id."""
    chat = state.record(name)
    return any(other.id == chat.id and other.owner != chat.owner for other in state.chats.values())


def _up_to_an_odd_piece(state: State, op: Op) -> list[State]:
    """A store that takes a batch piece by piece keeps those before the one that it refuses."""
    stops = [state]
    if state.policy.batch == "atomic":
        return stops
    for done, piece in pairwise(op.pieces()[:MAX_ODD_PIECES]):
        state = step(state, done)[0].state
        if piece.is_odd(state.policy):
            stops.append(state)
    return stops


def _why_not_late(state: State, op: Op) -> str | None:
    """A store whose handles are ids makes few promises about dead ones."""
    if state.policy.handles == "incarnation" or isinstance(op, Recreate):
        return None
    used = op.chats_named()[-1:]
    if all(state.aliases.get(name, name) in state.chats for name in used):
        return None
    when_late = op.when_late if isinstance(op, OnChat) else None
    if when_late is None or (when_late == "write" and op.is_query):
        return f"the policy does not say what a late {op.name} does"
    return None


def _why_not_where_it_lands(state: State, op: Op) -> str | None:
    """A handle may reach a chat of another name, and the precondition must hold of that one."""
    if not isinstance(op, OnChat) or op.chat in state.chats:
        return None
    reached = state.successor(op.chat)
    if op.chat in state.dead and state.policy.handles == "incarnation":
        return None
    if reached is not None:
        return evolve(op, chat=reached).why_not(state)
    if op.when_late == "write" and state.policy.late_metadata == "afresh":
        late = evolve(op, chat=state.aliases.get(op.chat, op.chat))
        return late.why_not(_revived(state, late))
    return None


def _why_not_that_id(state: State, op: Op) -> str | None:
    """To many stores a chat with no owner is anybody's, so it shares no id with one that has."""
    if not isinstance(op, Birth) or (chat_id := op.id_in(state)) is None:
        return None
    has_owner = op.owner_in(state) is not None
    for chat in (*state.chats.values(), *state.dead.values()):
        if chat.id == chat_id and (chat.owner is not None) != has_owner:
            return "a chat with an owner and one without are never given one id"
        if state.policy.id_form == "normalised" and _are_spelled_apart(chat.id, chat_id):
            return f"to this store, {chat_id!r} may be another way to write {chat.id!r}"
    return None


def _are_spelled_apart(one: str, other: str) -> bool:
    return one != other and normalised(one) == normalised(other)
