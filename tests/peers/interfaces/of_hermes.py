import os
import tempfile

from watching import A, B, say, watch

from sessionspec.model.features.search import Search
from sessionspec.model.features.selection import Select
from sessionspec.model.features.transfer import ExportChat, ImportChat
from sessionspec.model.features.usage import RecordUsage
from sessionspec.model.lifecycle import Delete, Reopen, Reset
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append, ClearChat, Rewind
from sessionspec.properties.adapters import hermes
from sessionspec.properties.adapters.hermes_features import Compact, Expire, SetTitle

HOME = tempfile.TemporaryDirectory()
os.environ["HERMES_HOME"] = HOME.name  # Before the import, which reads it.

from hermes_state import SessionDB  # noqa: E402

STORES = {SessionDB: [SessionDB]}
NOT_DRIVEN = {
    "They tie a session to a messaging platform, or hand it to one.": """
        *gateway* *telegram* *handoff* find_session_by_origin has_platform_message_id
        set_expiry_finalized promote_to_session_reset list_cron_job_runs""",
    "They are for a compaction that goes on in a new session. Ours is in place.": """
        *compression* *lineage* get_ancestor_display_prefix get_conversation_root
        get_resume_conversations resolve_resume_session_id""",
    "They keep what the model has no place for: a folder, a model, a flag, a cached request.": """
        *_cwd* backfill_repo_roots *_meta update_session_model update_session_billing_route
        archive_sessions set_session_archived reopen_session set_latest_user_api_content""",
    "They show the same rows in other ways, for menus and previews.": """
        list_sessions_rich list_recent_user_messages list_prune_candidates search_sessions_by_id
        get_anchored_view get_messages_around get_session_by_title resolve_session_by_title
        resolve_session_id has_archived_messages *_count count_empty_sessions""",
    "They repeat a driven call, over many sessions or under a condition.": """
        ensure_session export_all delete_empty_sessions delete_session_if_empty
        prune_empty_ghost_sessions set_auto_title_if_empty""",
    "They tidy the file, and promise no erasure.": "*vacuum *_fts",
    "It stores nothing.": "sanitize_title",
    "The model cannot undo a rewind.": "restore_rewound",
}
watch(STORES)


class Hermes(hermes.Hermes):
    pass


WHOLE = [
    A,
    B,
    say("a", "hello"),
    ExportChat("a"),
    ImportChat("c", "a"),
    RecordUsage("a", "r1", 5, 2),
    RecordUsage("a", "r2", 5, 2, purpose="compaction"),
    SetTitle("a", "Plans"),
    Select("a", "Be brief."),
    Search("hello"),
    Reopen(look=True),
    Compact("a", "so far"),
    say("b", "one", "two"),
    Rewind("b"),
    Append("b", (Message("three", "assistant"),)),
    Rewind("b"),
    ClearChat("b"),
    Expire("b"),
    Delete("c"),
    Reset(),
]
SOUND = [(Hermes, None, WHOLE)]
FAULTY = []
