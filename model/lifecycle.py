"""How chats begin and end, whose they are, and what happens to the store as a whole."""

from typing import ClassVar

from attrs import evolve, frozen

from .answers import GONE, AnyOrder, OneOf
from .inputs import could_leave_folder, is_bad_count, is_bad_text, is_odd_name
from .operations import Birth, Effect, OnChat, Op, subsets
from .policy import Policy
from .state import State

PREVIOUS_RELEASE = "the previous release"


@frozen
class Create(Birth):
    """With no `id`, the suite or the store picks one. Only the built-in store takes a `prefix`."""

    affiliation: str | None = None
    prefix: str | None = None
    id: str | None = None
    owner: str | None = None

    def owner_in(self, state: State) -> str | None:
        return self.owner

    def id_in(self, state: State) -> str | None:
        return super().id_in(state) if self.id is None else self.id

    def is_odd(self, policy: Policy) -> bool:
        return is_odd_name(self.id) or is_odd_name(self.owner)

    def is_bad(self) -> bool:
        return is_bad_text(self.affiliation or "")

    def why_malformed(self) -> str | None:
        if self.owner is not None and (self.affiliation, self.prefix) != (None, None):
            return "a chat with an owner takes no affiliation or prefix"
        return _why_unsafe(self.id) or _why_unsafe(self.owner)


@frozen
class Recreate(Birth):
    """A new chat under the id of `source`, for its owner or for another."""

    source: str
    owner: str | None = None

    def owner_in(self, state: State) -> str | None:
        return state.record(self.source).owner if self.owner is None else self.owner

    def id_in(self, state: State) -> str | None:
        return state.record(self.source).id

    def why_not(self, state: State) -> str | None:
        is_in_use = any(chat.id == self.id_in(state) for chat in state.chats.values())
        if is_in_use and state.policy.ids != "caller":
            return f"the id of {self.source} is in use"
        return None

    def why_malformed(self) -> str | None:
        return _why_unsafe(self.owner)


@frozen
class Fork(Birth):
    """A new chat with the first `keep` messages of `source`, or all of them."""

    source: str
    keep: int | None = None

    def apply(self, state: State) -> Effect:
        source = state.chats.get(state.aliases.get(self.source, self.source))
        if source is None:
            return GONE
        bare = state.with_messages(self.chat, source.messages[: self.keep])
        with_belongings = bare
        for slot, value in source.slots.items():
            if slot.may_be_forked:
                with_belongings = slot.set(with_belongings, self.chat, value)
        return [bare, with_belongings]

    def half_done(self, state: State) -> list[State]:
        messages = state.record(self.source).messages[: self.keep]
        return [state.with_messages(self.chat, messages[:n]) for n in range(len(messages))]

    def is_bad(self) -> bool:
        return is_bad_count(self.keep or 0)


@frozen
class Delete(OnChat):
    when_late: ClassVar = "removal"
    ends_chat: ClassVar = True

    def apply(self, state: State) -> Effect:
        return state.without(self.chat)


@frozen
class Reset(Op):
    """Deletes every chat."""

    may_purge: ClassVar = True

    def apply(self, state: State) -> Effect:
        return state.without(*state.chats)

    def half_done(self, state: State) -> list[State]:
        return _with_some_deleted(state, list(state.chats))


@frozen
class DeleteOwner(Op):
    owner: str

    def apply(self, state: State) -> Effect:
        return state.without(*_owned_by(state, self.owner))

    def half_done(self, state: State) -> list[State]:
        return _with_some_deleted(state, _owned_by(state, self.owner))

    def why_not(self, state: State) -> str | None:
        return None if self.owner in owners(state) else f"{self.owner!r} has never had a chat"

    def why_malformed(self) -> str | None:
        return _why_unsafe(self.owner)


@frozen
class Reopen(Op):
    """A clean close of one connection, then an open."""

    opens_store: ClassVar = False
    reopens: ClassVar = True

    def apply(self, state: State) -> Effect:
        if self.closes_every_connection(state.policy):
            state = state.after_a("close")
        lingering = state.lingering - state.half_deleted
        return evolve(state, is_open=True, lingering=lingering, half_deleted=frozenset())

    def closes_every_connection(self, policy: Policy) -> bool:
        return policy.sharing <= {"tasks"}


@frozen
class Restart(Reopen):
    """A clean close of every connection, and then an open by a new process."""

    def why_not(self, state: State) -> str | None:
        is_ours = state.is_open and state.older_writer is None
        return None if is_ours else "only a store that this build has open is restarted"

    def closes_every_connection(self, policy: Policy) -> bool:
        return True


@frozen
class Upgrade(Reopen):
    """The old build closes the folder for good, and the new one opens it."""

    def apply(self, state: State) -> Effect:
        return evolve(state, is_open=True, older_writer=None)

    def why_not(self, state: State) -> str | None:
        return None if state.older_writer == PREVIOUS_RELEASE else "the new build has it already"


@frozen
class SetClock(Op):
    """Seconds from the start of the history, which is an hour before midnight."""

    to: int

    opens_store: ClassVar = False

    def apply(self, state: State) -> Effect:
        return evolve(state, clock=self.to)

    def why_malformed(self) -> str | None:
        return "the clock moves by at most 10^15 seconds" if abs(self.to) > 10**15 else None


@frozen
class ForgetIds(Op):
    """The store loses its record of the ids that it has minted."""


@frozen
class Purge(Op):
    """Erases deleted text from the store's files. No read changes."""

    may_purge: ClassVar = True

    def apply(self, state: State) -> Effect:
        return state.after_a("purge")


def finishing_deletes(policy: Policy) -> list[Op]:
    """The operations after which nothing may be left of the chats that were deleted before."""
    close = Reopen() if Reopen().closes_every_connection(policy) else Restart()
    return [Purge() if each == "purge" else close for each in policy.deletes_await]


def chats(state: State) -> object:
    """The ids of all chats, or of the default owner's alone."""
    ids = tuple(chat.id for chat in state.chats.values())
    each_once = tuple(dict.fromkeys(ids))
    return OneOf((AnyOrder(ids), AnyOrder(each_once), chats_of(state, None)))


def chats_of(state: State, owner: str | None) -> object:
    return AnyOrder(tuple(state.chats[name].id for name in _owned_by(state, owner)))


def lookup(state: State, chat_id: str) -> object:
    """The name of the chat whose handle comes back. An owner's chat need not be found so."""
    owned = (name for name, chat in state.chats.items() if chat.id == chat_id)
    return OneOf((state.holder(chat_id), *owned))


def owners(state: State) -> list[str]:
    """Everyone who has had a chat that the store really took."""
    known = [*state.dead.values(), *state.chats.values()]
    taken = [chat.owner for chat in known if chat.is_written or not is_odd_name(chat.owner)]
    return [owner for owner in dict.fromkeys(taken) if owner is not None]


def split_id(chat_id: str) -> tuple[str, int]:
    """An id's prefix and its final number."""
    prefix = chat_id.rstrip("0123456789")
    return prefix, int(chat_id[len(prefix) :] or 0)


def _owned_by(state: State, owner: str | None) -> list[str]:
    return [name for name, chat in state.chats.items() if chat.owner == owner]


def _with_some_deleted(state: State, names: list[str]) -> list[State]:
    return [state.without(*some) for some in subsets(names) if some]


def _why_unsafe(name: str | None) -> str | None:
    if name is not None and (could_leave_folder(name) or is_bad_text(name)):
        return "an id or an owner cannot be a rooted path, or have $, a second .. or a surrogate"
    return None
