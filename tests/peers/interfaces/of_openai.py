import sqlite3
from contextlib import closing

from agents import SQLiteSession
from agents.extensions.memory.advanced_sqlite_session import AdvancedSQLiteSession
from agents.memory import Session
from watching import A, say, watch

from sessionspec.model.features.turns import Send
from sessionspec.model.lifecycle import Create, Delete, Reopen
from sessionspec.properties.adapters import openai_agents
from sessionspec.properties.adapters.openai_agents_branches import (
    AppendToBranch,
    CreateBranch,
    DeleteBranch,
)
from sessionspec.properties.adapters.openai_agents_features import AppendCorruptItem, PopItem

STORES = {Session: [SQLiteSession], AdvancedSQLiteSession: [AdvancedSQLiteSession]}
NOT_DRIVEN = {
    "It is find_turns_by_content and then create_branch_from_turn.": "create_branch_from_content",
    "They summarise a branch for display, and no run depends on them.": """
        get_conversation_turns get_conversation_by_turns get_tool_usage""",
}
watch(STORES)


class Basic(openai_agents.Basic):
    pass


class Advanced(openai_agents.Advanced):
    pass


LONG = [A, say("a", *"123456")]
POPS = [*LONG, PopItem("a", look=True), Delete("a"), PopItem("a")]
CORRUPT = [*LONG, AppendCorruptItem("a", look=True), PopItem("a")]
BRANCHES = [
    *LONG,
    CreateBranch("a", "draft", 6),
    AppendToBranch("a", "draft", "aside", look=True),
    Reopen(),
    DeleteBranch("a", "draft"),
    PopItem("a"),
    Create("b"),
    Send("b", "turn 1", look=True),
    Delete("b"),
]
SOUND = [
    (Basic, "plain", POPS),
    (Basic, "customised", POPS),
    (Basic, "plain", CORRUPT),
    (Basic, "customised", CORRUPT),
    (Advanced, "plain", BRANCHES),
    (Advanced, "customised", BRANCHES),
]


def on(session_class, **config):
    def session(self, chat_id):
        return session_class(chat_id, self.path, **self._options)

    members = {"session": session, "configs": {"only": config}, "same_storage": ()}
    return type(session_class.__name__, (Basic,), members)


class PopReturnsNothing(SQLiteSession):
    async def pop_item(self):
        await super().pop_item()


class IgnoresItsSettings(SQLiteSession):
    def __init__(self, chat_id, path, session_settings=None):
        super().__init__(chat_id, path)


class PopsOneRow(SQLiteSession):
    async def pop_item(self):
        last = "SELECT max(id) FROM agent_messages"
        with closing(sqlite3.connect(self.db_path)) as db, db:
            drop = (
                f"DELETE FROM agent_messages WHERE id = ({last}) AND NOT json_valid(message_data)"
            )
            was_corrupt = db.execute(drop).rowcount
        return None if was_corrupt else await super().pop_item()


FAULTY = [
    (on(PopsOneRow), CORRUPT, "pop_item"),
    (on(PopReturnsNothing), POPS, "pop_item"),
    (on(IgnoresItsSettings, limit=4), LONG, "recent_items"),
]
