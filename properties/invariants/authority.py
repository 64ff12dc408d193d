"""Grants, sub-agent runs and tiers."""

from ..moment import Moment
from .base import invariant


@invariant("grant")
def grants_stay_in_scope(now: Moment) -> bool:
    """A grant answers yes for its own chat, extension and affiliation, and for nothing else.

    Why: it stands for a user's consent to send data somewhere. The chat's runs share it, and it
    ends when it is revoked.

    Not claimed: that a grant of schema 1 survives the upgrade when it is no later than its
    chat's creation. In doubt the answer is no.

    Broken by: a = create(); grant(a, "db", "clinic"); a is granted "db" for "vendor" too.
    """
    if not now.has_lost_a_chat:
        now.expect_reads("is_granted")
    return bool(now.look) and any(chat.grants for chat in now.after.db.chats.values())


@invariant("spawn")
def runs_never_adopted(now: Moment) -> bool:
    """A dead chat's runs survive it, and belong to nobody.

    Why: a run that is matched to its parent by id is shown to the id's next holder, and acts on
    that stranger's approvals.

    Not claimed: that a parentless run becomes an ordinary chat. It still holds no grants.

    Broken by: a = create(); b = spawn(a); delete(a); c = recreate(a); the parent of b is c.
    """
    orphans = {
        n: chat for n, chat in now.after.db.chats.items() if chat.spawner and not chat.parent
    }
    if not (now.look and orphans):
        return False
    now.expect_reads(of=[name for name, chat in orphans.items() if chat.spawner in now.died])
    now.expect_reads("parent", "is_granted", of=orphans)
    return any(chat.spawner in [*now.died, *now.predecessors] for chat in orphans.values())


@invariant("declassify", "audit")
def audit_never_shields(now: Moment) -> bool:
    """A declassification survives its chat, and covers no other.

    Why: the ledger must outlive the chat to be an audit. If it is then consulted by id, it
    keeps the id's next holder public when that should be private.

    Not claimed: that a chat made by an older build is private before the next open.

    Broken by: a = create(); declassify(a); delete(a); b = old_create(affiliation="clinic");
    reopen(); b is public.
    """
    db = now.after.db
    audited = {now.after.ids[name] for name in db.audit}
    now.expect_reads("audit")
    if not now.has_lost_a_chat:
        now.expect_reads("is_private", of=[n for n, c in db.chats.items() if c.id in audited])
    return bool(now.look) and any(name not in db.chats for name in db.audit)
