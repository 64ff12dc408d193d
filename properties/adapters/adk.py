"""Google ADK's session services. A Session object is a handle, and a user is an owner.

A turn is a Runner's run. To check a service of your own, subclass `SessionService` and
set `self.service`.
"""

import itertools
import time
import zlib
from collections.abc import Awaitable, Callable
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar
from uuid import uuid4

from google.adk.events import Event, EventActions
from google.adk.sessions.base_session_service import BaseSessionService, GetSessionConfig
from google.genai.types import Content, Part

from .adk_items import Items
from .servers import PostgresSchema
from .turns import Data, Runtime

HAS_RUNNER = bool(find_spec("anthropic") and find_spec("google.adk.apps"))
if HAS_RUNNER:
    from .adk_runner import CONFIGS, Runner

OWNER = {"app_name": "app", "user_id": "user"}
# The key, in a session's first state, of a value that tells it from others that have had its id.
INCARNATION = "incarnation"
START = 1_772_406_000  # What the suite sets the clock to as a history begins.
THIRTY_YEARS = 30 * 365 * 24 * 3600
DAY, TEN_MINUTES = 24 * 3600, 600
# Earlier releases promise no order.
LISTS_BY_UPDATE = "last update time, oldest first" in str(BaseSessionService.list_sessions.__doc__)
HAS_ERRORS = bool(
    find_spec("google.adk.errors") and find_spec("google.adk.errors.session_not_found_error")
)
HAS_CLOCK = bool(find_spec("google.adk.platform") and find_spec("google.adk.platform.time"))


def _refusals() -> tuple[type[Exception], ...]:
    """SessionNotFoundError and StaleSessionError are ValueErrors. Releases from before the first
    name no error for a missing session, so there any exception is a refusal."""
    if not HAS_ERRORS:
        return ()
    from google.adk.errors.already_exists_error import AlreadyExistsError

    return ValueError, AlreadyExistsError


class SessionService(Items, Runtime):
    """Any BaseSessionService that persists."""

    service: Any
    seconds: float | None = None
    compound = ("use_other_app",)
    refusals = _refusals()
    field_scopes: ClassVar = {"topic": "chat", "user:profile": "owner", "app:config": "app"}
    policy: ClassVar[Data] = {
        # append_event raises SessionNotFoundError.
        "late_write": "refused",
        # ADK's server answers AlreadyExistsError with a 409, and any other error with a 500.
        "taken_id": "refusal" if HAS_ERRORS else "any-error",
        # append_event's docstring: it raises for a Session that "has been superseded by a newer
        # stored revision". The other calls take an id.
        "handles": "writes",
        # Event.custom_metadata and Session.state are for any JSON.
        "message_data": "kept",
        "field_values": "json",
        # ADK's server gives one service to all its requests, and is deployed as several instances.
        "sharing": ["connections", "tasks"],
        "chat_order": "updated-asc" if LISTS_BY_UPDATE else "any",
    }

    @staticmethod
    def extensions() -> list[Any]:
        from .adk_events import FEATURES
        from .adk_features import apps, generated_ids

        return [apps, generated_ids, *FEATURES]

    async def open(self) -> None:
        """The base class's append_events is only a loop, and its get_user_state only raises."""
        needs = {"append_events": "append_events", "user_profile": "get_user_state"}
        for ours, theirs in needs.items():
            inherited = getattr(BaseSessionService, theirs, None)
            if getattr(type(self.service), theirs, None) is inherited:
                setattr(self, ours, None)

    if HAS_CLOCK:

        def set_clock(self, seconds: float) -> None:
            """Until a history moves the clock, it runs.

            Were it to stand still in every history, events of equal times would hide every other
            fault. It runs in the past, so that a move forward is never a step back.
            """
            if seconds != START or self.seconds is not None:
                self.seconds = seconds

    async def create(self, chat_id: str) -> Any:
        return await self.create_for(OWNER["user_id"], chat_id)

    async def create_for(self, owner: str, chat_id: str | None) -> Any:
        self._install_clock()
        return await self.service.create_session(
            app_name=OWNER["app_name"],
            user_id=owner,
            session_id=chat_id,
            state={INCARNATION: uuid4().hex},
        )

    async def attach(self, chat: Any) -> Any:
        """Another worker has a copy of its own, from get_session."""
        return await self._reloaded(chat) or chat

    async def delete(self, chat: Any) -> None:
        await self.service.delete_session(**_key(chat))

    async def chats(self) -> list[str]:
        return await self.chats_of(OWNER["user_id"])

    async def chats_of(self, owner: str) -> list[str]:
        listed = await self.service.list_sessions(app_name=OWNER["app_name"], user_id=owner)
        return [session.id for session in listed.sessions]

    async def append(self, chat: Any, messages: list[Data]) -> None:
        for message in messages:
            await self._append_event(
                chat,
                author=message["role"],
                content=Content(parts=[Part(text=message["text"])]),
                custom_metadata={"data": message["data"]} if "data" in message else None,
            )

    if HAS_RUNNER:
        configs = CONFIGS
        tool = "fetch"

        async def send(self, chat: Any, text: str) -> None:
            """A Runner takes an id and no Session, so it cannot be given a superseded one."""
            self._install_clock()
            stored = await self.get(chat)
            if stored and not await self._reloaded(chat):
                raise ValueError(f"the id {chat.id!r} has passed to another session")
            _install_ids(len(stored.events) if stored else 0)
            await self._runner.run(chat.user_id, chat.id, text)

        async def usage(self, chat: Any) -> Data:
            """ADK keeps no totals. The event of each response has that response's usage."""
            session = await self.get(chat)
            bills = (
                [e.usage_metadata for e in session.events if e.usage_metadata] if session else []
            )
            return {"output": sum(bill.candidates_token_count or 0 for bill in bills)}

        @cached_property
        def _runner(self) -> Runner:
            return Runner(OWNER["app_name"], self.service, self.turn_config)

    async def read(self, chat: Any) -> list[Data]:
        session = await self.get(chat)
        return _messages(session.events) if session else []

    async def tail(self, chat: Any, count: int) -> list[Data]:
        """An event that only changes state is no message, so the window widens by those in it."""
        window = count
        while True:
            session = await self.get(chat, GetSessionConfig(num_recent_events=window))
            events = session.events if session else []
            messages = _messages(events)
            if len(messages) >= count or len(events) < window:
                return messages
            window += count - len(messages)

    async def append_at(self, chat: Any, text: str, seconds: float) -> None:
        content = Content(parts=[Part(text=text)])
        await self._append_event(chat, author="user", content=content, timestamp=seconds)

    async def message_times(self, chat: Any) -> list[float]:
        session = await self.get(chat)
        events = session.events if session else []
        return [self._in_the_present(event.timestamp) for event in events if event.content]

    async def chat_times(self, chat: Any) -> Data:
        session = await self.get(chat, GetSessionConfig(num_recent_events=1))
        return {"updated": self._in_the_present(session.last_update_time)} if session else {}

    async def set_field(self, chat: Any, name: str, value: Any) -> None:
        actions = EventActions(state_delta={name: value})
        await self._append_event(chat, author="user", actions=actions)

    async def get_field(self, chat: Any, name: str) -> Any:
        session = await self.get(chat, GetSessionConfig(num_recent_events=1))
        return session.state.get(name) if session else None

    async def select(self, chat: Any, value: str) -> None:
        await self.set_field(chat, "selection", value)

    async def selection(self, chat: Any) -> Any:
        return await self.get_field(chat, "selection")

    async def create_with_generated_id(self, chat_id: None) -> Any:
        return await self.create_for(OWNER["user_id"], chat_id)

    async def use_other_app(self, chat: Any) -> None:
        self._install_clock()
        twin = await self.service.create_session(**_key(chat) | {"app_name": "other"})
        actions = EventActions(state_delta=dict.fromkeys(self.field_scopes, "of the other app"))
        content = Content(parts=[Part(text="of the other app")])
        await self.service.append_event(
            twin, Event(author="user", content=content, actions=actions)
        )
        await self.delete(twin)

    async def append_events(self, chat: Any, texts: list[str]) -> None:
        async def append() -> None:
            kinds = itertools.product(texts, [True, False])
            events = [
                Event(id=_event_id(position), **_reply(text, partial=is_partial))
                for position, (text, is_partial) in enumerate(kinds, len(chat.events))
            ]
            await self.service.append_events(chat, events)

        await self._until_fresh(chat, append)

    async def append_partial(self, chat: Any, text: str) -> None:
        await self._append_event(chat, **_reply(text, partial=True))

    async def set_temp_state(self, chat: Any, value: str) -> Any:
        async def append() -> None:
            """Each try has a new delta, since a service trims even one that it then refuses."""
            actions = EventActions(state_delta={"temp:draft": value, "selection": value})
            event = Event(id=_event_id(len(chat.events)), author="user", actions=actions)
            await self.service.append_event(chat, event)

        await self._until_fresh(chat, append)
        return chat.state.get("temp:draft")

    async def stored_temp_keys(self, chat: Any) -> list[str]:
        session = await self.get(chat)
        states = (
            [session.state, *(e.actions.state_delta for e in session.events)] if session else []
        )
        return [key for state in states for key in state if key.startswith("temp:")]

    async def misfiltered_events(self, chat: Any) -> list[str]:
        """The time is that of the middle event, which is itself due."""
        session = await self.get(chat)
        if not (session and session.events):
            return []
        since = session.events[len(session.events) // 2].timestamp
        filtered = await self.get(chat, GetSessionConfig(after_timestamp=since))
        given = {event.id for event in filtered.events}
        return [
            f"event {position} is {'given' if event.id in given else 'left out'}"
            for position, event in enumerate(session.events)
            if (event.id in given) != (event.timestamp >= since)
        ]

    async def user_profile(self, chat: Any) -> Any:
        state = await self.service.get_user_state(app_name=chat.app_name, user_id=chat.user_id)
        return state.get("profile")

    async def get(self, chat: Any, config: Any = None) -> Any:
        return await self.service.get_session(**_key(chat), config=config)

    async def close(self) -> None:
        if hasattr(self.service, "flush"):  # As Runner.close does.
            await self.service.flush()
        if hasattr(self.service, "close"):
            await self.service.close()
        elif hasattr(self.service, "db_engine") and (closing := self.service.db_engine.dispose()):
            await closing

    async def _append_event(self, chat: Any, **fields: Any) -> None:
        async def append() -> None:
            await self.service.append_event(chat, Event(id=_event_id(len(chat.events)), **fields))

        await self._until_fresh(chat, append)

    async def _until_fresh(self, chat: Any, append: Callable[[], Awaitable[None]]) -> None:
        """Reloads and tries again, as ADK's error asks, only if the copy did miss an event."""
        self._install_clock()
        while True:
            known = list(chat.events)
            try:
                await append()
                return
            except ValueError:
                revision = chat.last_update_time
                stored = await self._reloaded(chat)
                if not stored or {e.id for e in stored.events} <= {e.id for e in known}:
                    raise
                # Another task with this copy may have moved it past what was just read.
                if chat.last_update_time == revision:
                    chat.__setstate__(stored.__getstate__())

    async def _reloaded(self, chat: Any) -> Any:
        """The stored session, unless it is gone or its id has passed to another."""
        stored = await self.get(chat)
        incarnation = chat.state.get(INCARNATION)
        if stored and incarnation and stored.state.get(INCARNATION) == incarnation:
            return stored
        return None

    def _install_clock(self) -> None:
        """The provider is a context variable, so each task has to set it."""
        if HAS_CLOCK:
            from google.adk.platform.time import set_time_provider

            set_time_provider(self._now)

    def _in_the_present(self, seconds: float) -> float:
        """Takes back our own offset from a time that the running clock gave, and keeps any error.

        Once the clock has been set, a time that is hours from the running clock's may be that.
        """
        margin = DAY if self.seconds is None else TEN_MINUTES
        is_of_the_running_clock = abs(seconds + THIRTY_YEARS - time.time()) < margin
        return seconds + THIRTY_YEARS if is_of_the_running_clock else seconds

    def _now(self) -> float:
        return time.time() - THIRTY_YEARS if self.seconds is None else self.seconds


class Service(SessionService):
    """A service whose storage is this SQLite file."""

    database = "sessions.db"


class Sqlite(Service):
    sources = ("google.adk.sessions.sqlite_session_service",)

    def __init__(self, folder: Path) -> None:
        from google.adk.sessions.sqlite_session_service import SqliteSessionService

        self.service = SqliteSessionService(str(folder / self.database))


class Database(Service):
    sources = ("google.adk.sessions.database_session_service",)

    def __init__(self, folder: Path) -> None:
        import sqlalchemy  # noqa: F401  Without it, ADK fails later and less clearly.
        from google.adk.sessions import database_session_service as module

        driver = "sqlite" if hasattr(module, "create_engine") else "sqlite+aiosqlite"
        self.service = module.DatabaseSessionService(f"{driver}:///{folder / self.database}")


class Postgres(SessionService):
    """DatabaseSessionService on the server at SESSIONSPEC_POSTGRES_URL."""

    sources = Database.sources
    # It takes row locks there, for writers in other processes.
    policy: ClassVar = SessionService.policy | {"sharing": ["tasks", "processes"]}

    def __init__(self, folder: Path) -> None:
        import sqlalchemy  # noqa: F401  Without it, ADK fails later and less clearly.
        from google.adk.sessions.database_session_service import DatabaseSessionService

        self.schema = PostgresSchema(folder)
        address = self.schema.url.partition("://")[2]
        self.service = DatabaseSessionService(f"postgresql+psycopg://{address}")

    def dump_storage(self) -> dict[str, list[str]]:
        return self.schema.dump()

    def destroy_storage(self) -> None:
        self.schema.drop()


def _key(chat: Any) -> Data:
    return {"app_name": chat.app_name, "user_id": chat.user_id, "session_id": chat.id}


def _reply(text: str, partial: bool) -> Data:
    """The fields of an event that has this text, and makes it the selection."""
    return {
        "author": "assistant",
        "content": Content(parts=[Part(text=text)]),
        "actions": EventActions(state_delta={"selection": text}),
        "partial": partial,
    }


def _event_id(position: int) -> str:
    """A UUID like ADK's own, but which sorts the same way in every replay of a history."""
    return f"{zlib.crc32(str(position).encode()):08x}{str(uuid4())[8:]}"


def _install_ids(position: int) -> None:
    """For the events that a Runner makes. The provider came with that of the clock."""
    if HAS_CLOCK:
        from google.adk.platform.uuid import set_id_provider

        positions = itertools.count(position)
        set_id_provider(lambda: _event_id(next(positions)))


def _messages(events: list[Any]) -> list[Data]:
    return [
        {"role": event.author, "text": _text(event.content), **(event.custom_metadata or {})}
        for event in events
        if event.content
    ]


def _text(content: Any) -> str:
    results = [part.function_response for part in content.parts if part.function_response]
    texts = [part.text for part in content.parts if part.text]
    return "".join([*texts, *(str(result.response) for result in results)])
