from attrs import evolve
from google.adk.sessions import BaseSessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from watching import A, say, watch

from sessionspec.model.features.fields import SetField
from sessionspec.model.lifecycle import Delete, Reopen
from sessionspec.model.races import Race
from sessionspec.properties.adapters import adk
from sessionspec.properties.adapters.adk_events import AppendEvents, AppendPartial, SetTempState

STORES = {BaseSessionService: [SqliteSessionService]}
NOT_DRIVEN = {"No Runner calls it, so to call it would hide a lost write.": "flush_session"}
watch(STORES)


class Sqlite(adk.Sqlite):
    pass


class Database(adk.Database):
    pass


SAID = [A, say("a", "one", "two", "three")]
BATCH = AppendEvents("a", ("four", "five"))
PARTIAL = AppendPartial("a", "si")
TEMP = SetTempState("a", "draft")
PROFILE = SetField("a", "user:profile", '"tall"')
REST = [PARTIAL, TEMP, PROFILE, Reopen(look=True), Delete("a")]
STALE = [A, evolve(say("a", "one"), via=1), TEMP]
RIVALS = (say("a", "two"),), (say("a", "three"),)
SOUND = [
    (Sqlite, None, [*SAID, BATCH, *REST]),
    (Database, None, [*SAID, *REST]),
    (Database, None, STALE),
    # Both tasks reload the one stale copy, and the slower must not put it back.
    *((Database, None, [*STALE[:2], Race(RIVALS, "tasks", at=at)]) for at in range(16, 28)),
]


def on(service_class):
    def construct(self, folder):
        self.service = service_class(str(folder / self.database))

    return type(
        service_class.__name__, (Sqlite,), {"__init__": construct, "configs": {"plain": {}}}
    )


class BatchKeepsOnlyItsLast(SqliteSessionService):
    async def append_events(self, session, events):
        return await super().append_events(session, events[-1:])


class StoresPartialEvents(SqliteSessionService):
    async def append_event(self, session, event):
        return await super().append_event(session, event.model_copy(update={"partial": False}))


class StoresTempState(SqliteSessionService):
    async def append_event(self, session, event):
        """Under a name that the service takes for an ordinary one, until it is read."""
        event.actions.state_delta |= {f"_{k}": v for k, v in event.actions.state_delta.items()}
        return await super().append_event(session, event)

    async def get_session(self, **key):
        if session := await super().get_session(**key):
            session.state = {k.removeprefix("_"): v for k, v in session.state.items()}
        return session


class HidesTempState(SqliteSessionService):
    def _apply_temp_state(self, session, event):
        pass


class LeavesOutTheTimeItself(SqliteSessionService):
    async def get_session(self, *, config=None, **key):
        session = await super().get_session(config=config, **key)
        if session and config:
            session.events = [e for e in session.events if e.timestamp != config.after_timestamp]
        return session


class KeepsTheUserPrefix(SqliteSessionService):
    async def get_user_state(self, **key):
        return {f"user:{k}": v for k, v in (await super().get_user_state(**key)).items()}


FAULTY = [
    (on(BatchKeepsOnlyItsLast), [A, BATCH], "read"),
    (on(StoresPartialEvents), [A, PARTIAL], "read"),
    (on(StoresTempState), [A, TEMP], "stored_temp_keys"),
    (on(HidesTempState), [A, TEMP], "set_temp_state"),
    (on(LeavesOutTheTimeItself), SAID, "misfiltered_events"),
    (on(KeepsTheUserPrefix), [A, PROFILE], "user_profile"),
]
