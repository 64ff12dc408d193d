"""Older files, and a build with schema 1 that shares one: it has no marks, no incarnations and no
sweep."""

from typing import ClassVar

from attrs import evolve, frozen

from ..answers import GONE
from ..features.checkpoints import CHECKPOINTS, Checkpoint
from ..features.fields import SCOPES, WIDER_VALUES, chat_field
from ..features.grants import Grant
from ..features.search import Search
from ..features.tiers import AFFILIATION
from ..features.usage import RecordUsage, request_ids, total
from ..inputs import is_bad_text
from ..lifecycle import PREVIOUS_RELEASE, SetClock
from ..operations import Birth, Effect, OnChat, Op, parts
from ..state import State
from ..transcript import Append
from .limits import is_unportable
from .sweep import IS_UNSPLIT, SCHEMA_1, SCHEMA_2, settle, unswept

UNSEEN = "the older build cannot see that chat"


@frozen
class OldCreate(Birth):
    """The older build starts a chat, or a run of `source`. It leaves the chat public."""

    affiliation: str | None = None
    source: str | None = None

    opens_store: ClassVar = False

    def apply(self, state: State) -> Effect:
        chat = evolve(state.chats[self.chat], spawner=self.source, parent=self.source)
        state = AFFILIATION.set(state.with_chat(self.chat, chat), self.chat, self.affiliation)
        return state if state.is_open else evolve(state, older_writer=SCHEMA_1)

    def why_malformed(self) -> str | None:
        is_bad = is_bad_text(self.affiliation or "")
        return "the older build is given only a valid affiliation" if is_bad else None

    def why_not(self, state: State) -> str | None:
        if self.source is not None and self.source not in state.chats:
            return UNSEEN
        for name in unswept(state) if state.older_writer == SCHEMA_1 else ():
            if CHECKPOINTS.of(state, name) and state.dead[name].died == state.clock:
                return "no upgrade could tell whose a checkpoint of this same second is"
        return None


@frozen
class OldDelete(OnChat):
    """It removes the chat and its messages. The rest waits for the next sweep."""

    opens_store: ClassVar = False
    ends_chat: ClassVar = True

    def apply(self, state: State) -> Effect:
        return evolve(state.without(self.chat), lingering=state.lingering | {self.chat})

    def why_not(self, state: State) -> str | None:
        return None if self.chat in state.chats else UNSEEN


@frozen
class OldWrite(Op):
    """The older build performs an append, a grant, a checkpoint or a record_usage."""

    inner: Op

    opens_store: ClassVar = False

    @property
    def write(self) -> OnChat:
        assert isinstance(self.inner, OnChat)
        return self.inner

    def wrapped(self) -> tuple[Op, ...]:
        return (self.inner,)

    def chats_named(self) -> list[str]:
        return self.inner.chats_named()

    def apply(self, state: State) -> Effect:
        chat = state.chats.get(self.write.chat)
        if chat is None:
            return GONE
        # The upgrade keeps a grant only if it is strictly later than its chat: in doubt, no.
        is_in_doubt = state.older_writer == SCHEMA_1 and state.clock <= chat.born
        if isinstance(self.write, Grant) and (is_in_doubt or chat.spawner):
            return state
        if isinstance(self.write, Append) and not all(
            m.text.isascii() for m in self.write.messages
        ):
            state = IS_UNSPLIT.set(state, True)
        return self.write.apply(evolve(state, history=(*state.history, self.write)))

    def why_malformed(self) -> str | None:
        write = self.inner
        is_known = isinstance(write, Append | Grant | Checkpoint | RecordUsage)
        has_bad_names = isinstance(write, Checkpoint) and is_unportable(write)
        if not is_known or write.is_bad() or has_bad_names:
            return "the older build writes only a valid append, grant, checkpoint or record_usage"
        return write.why_malformed()

    def why_not(self, state: State) -> str | None:
        write, chat_id = self.write, state.record(self.write.chat).id
        is_reused = any(chat.id == chat_id for chat in state.chats.values())
        if write.chat not in state.chats and (is_reused or not state.is_open):
            return "nothing can keep the older build from writing to the wrong chat"
        if isinstance(write, RecordUsage):
            if write.request in request_ids(state) or not any(total([write]).values()):
                return "the older build books only new requests that used tokens"
        return write.why_not(state) if isinstance(write, Append) else None


@frozen
class BackToSchema2(Op):
    """The store is closed, and its file made as the release with schema 2 would have left it."""

    def apply(self, state: State) -> Effect:
        return evolve(settle(state), is_open=False, older_writer=SCHEMA_2)

    def why_not(self, state: State) -> str | None:
        has_owners = any(chat.owner is not None for chat in state.chats.values())
        has_fields = WIDER_VALUES.of(state) or any(
            chat_field(name).of(state, chat) for name in SCOPES.of(state) for chat in state.chats
        )
        return "schema 2 has no owners or fields" if has_owners or has_fields else None


OLD = OldCreate | OldDelete | OldWrite


def why_not_beside_the_older_build(state: State, op: Op) -> str | None:
    if not isinstance(op, OldWrite) and any(isinstance(part, OLD) for part in op.wrapped()):
        return "the older build cannot be struck by a fault, or take part in a race"
    if IS_UNSPLIT.of(state) and any(isinstance(part, Search) for part in parts(op)):
        return "a word that the older build wrote beside an emoji is found only after a sweep"
    if state.older_writer in (PREVIOUS_RELEASE, SCHEMA_2) and isinstance(op, OLD):
        return "one older build is played at a time"
    if state.older_writer == SCHEMA_2 and op.opens_store:
        return "the file has schema 2, and needs a reopen first"
    if state.older_writer != SCHEMA_1:
        return None
    if isinstance(op, SetClock) and op.to < state.clock:
        return "an upgrade relies on the older build's clock not having run backwards"
    if op.opens_store:
        return "the file has schema 1, and needs a reopen first"
    return None
