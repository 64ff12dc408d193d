from agno.db.base import BaseDb
from agno.db.sqlite import SqliteDb
from watching import A, B, say, watch

from sessionspec.model.features.selection import Select
from sessionspec.model.features.turns import Send
from sessionspec.model.lifecycle import Create, Delete, DeleteOwner, Reopen
from sessionspec.properties.adapters import agno
from sessionspec.properties.adapters.agno_runs import DeleteOldRuns

STORES = {BaseDb: [SqliteDb]}
NOT_DRIVEN = {
    "They are for what AgentOS keeps beside its sessions.": """
        *_approval *_approvals *_approval_count *auth_token *authz* *_mcp_oauth_* *_service_account*
        *_component* *_config *_configs get_dependents get_links set_current_version
        *_eval_run* *_knowledge_* *_learning* *_memories *_memory* *_metrics *_span* *_trace*
        *_product* *_project* *_source* *_task* count_company_acceptances *_schedule*""",
    "They hold the transcripts of other frameworks' agents.": "*_transcript*",
    "They hold tool results that were too long for a run, and ours are short.": "*_tool_result*",
    "An Agent reads and deletes a compaction with its session.": """
        get_compaction search_compactions delete_compactions_for_session""",
    "An Agent reads its runs with its session.": "get_run get_runs",
    "It is for runs in the background, and ours are awaited.": "cancel_pending_run",
    "In the model, a chat never changes its owner.": "reassign_session_owner",
    "They describe the database itself.": "to_dict from_dict get_latest_schema_version",
}
watch(STORES)


class Sqlite(agno.Sqlite):
    pass


RUNS = [say("a", "one"), say("a", "two"), DeleteOldRuns("a", look=True)]
EDITS = [A, *RUNS, *RUNS, Select("a", "title"), Create("b", owner="alice"), DeleteOwner("alice")]
TURNS = [B, *(Send("b", f"turn {number}") for number in range(4)), Reopen(), Delete("b")]
SOUND = [(Sqlite, "own-table", [*EDITS, Delete("a")]), (Sqlite, "compacted", TURNS)]
FAULTY = []
