"""Grants, sub-agent runs and tiers."""

from collections.abc import Iterator

from sessionspec.model.answers import Error
from sessionspec.model.features.grants import GRANTS, Grant, Revoke
from sessionspec.model.features.tiers import AUDIT, PRIVATE, Declassify
from sessionspec.model.features.transfer import ImportChat
from sessionspec.model.lifecycle import Delete

from ..observe.step import Failure, Read, Step
from .comparisons import caused_by_the_step
from .invariant import invariant


def _sees_a_grant(step: Step) -> bool:
    has_grants = any(GRANTS in chat.slots for chat in step.after.chats.values())
    return has_grants and bool(step.observation)


@invariant("grant", is_tested_by=_sees_a_grant)
def grants_stay_in_scope(step: Step) -> Iterator[Failure]:
    """A grant answers yes for its own chat, extension and affiliation, and for nothing else.

    Why: it stands for a user's consent to send data somewhere. The chat's runs share it, and it
    ends when it is revoked.

    Not claimed: that a grant of schema 1 survives the upgrade when it is no later than its
    chat's creation. In doubt the answer is no.

    Broken by: a = create(); grant(a, "db", "clinic"); a is granted "db" for "vendor" too.
    """
    for read, is_granted in step.answers("is_granted"):
        line = _with_living_ancestors(step, read.chat)
        was_granted = any(_has_unrevoked_grant(step, chat, read.args) for chat in line)
        if is_granted and not was_granted:
            yield step.wrong_answer(read, False)
        if was_granted and not is_granted and read in step.unexplained:  # Nothing excuses its loss.
            yield step.wrong_answer(read, True)


def _with_living_ancestors(step: Step, chat: str | None) -> Iterator[str]:
    while chat is not None:
        yield chat
        chat = step.after.chats[chat].parent


def _has_unrevoked_grant(step: Step, chat: str, scope: tuple[str, ...]) -> bool:
    for op in reversed(step.life_of(chat)):
        if isinstance(op, Grant | Revoke) and (op.extension, op.affiliation) == scope:
            return isinstance(op, Grant)
        if isinstance(op, ImportChat):
            return scope in GRANTS.of(step.after, chat)
    return False


def _orphans(step: Step) -> dict[str, str]:
    """Each run whose parent has died, and that parent."""
    chats = step.after.chats.items()
    return {name: chat.spawner for name, chat in chats if chat.spawner and not chat.parent}


def _runs_deleted_with_parents(step: Step) -> list[str]:
    if step.policy.runs_on_delete != "deleted":
        return []
    deleted = {op.chat for op in step.history if isinstance(op, Delete)}
    dead = step.after.dead.items()
    return [name for name, chat in dead if chat.spawner in deleted and name not in deleted]


def _loses_or_replaces_a_parent(step: Step) -> bool:
    if not step.observation:
        return False
    has_a_listing = Read("chats") in step.observation.answers
    lost_runs = [step.after.dead[name] for name in _runs_deleted_with_parents(step)]
    has_lost_runs = any(has_a_listing or run.messages for run in lost_runs)
    concerned = {*step.died, *step.predecessors}
    return has_lost_runs or not concerned.isdisjoint(_orphans(step).values())


@invariant("spawn", is_tested_by=_loses_or_replaces_a_parent)
def runs_never_adopted(step: Step) -> Iterator[Failure]:
    """A dead chat's runs belong to nobody: they survive it with no parent, or go with it.

    Why: a run that is matched to its parent by id is shown to the id's next holder, and acts on
    that stranger's approvals.

    Not claimed: that a parentless run becomes an ordinary chat. It still holds no grants. The
    policy `runs_on_delete` says whether it must survive or must go.

    Broken by: a = create(); b = spawn(a); delete(a); c = recreate(a); the parent of b is c.
    """
    orphans = _orphans(step) if step.observation else {}
    for read, parent in step.answers("parent", of=orphans):
        if parent is not None:
            yield step.wrong_answer(read, None)
    for read, is_granted in step.answers("is_granted", of=orphans):
        if is_granted:
            yield step.wrong_answer(read, False)
    for run, parent in orphans.items():
        read = Read("read", run)
        if parent in step.died and read in step.unexplained:
            seen = step.observation.answers[read]
            if isinstance(seen, Error) or not seen:
                yield from caused_by_the_step([step.wrong_answer(read)])
    for run in _runs_deleted_with_parents(step) if step.unexplained else ():
        yield from _signs_of_life(step, run)


def _signs_of_life(step: Step, run: str) -> Iterator[Failure]:
    is_id_free = step.after.successor(run) is None
    for read, seen in step.answers(of=[run, None]):
        is_listed = read.method == "chats" and is_id_free and step.after.dead[run].id in seen
        if read in step.unexplained and (is_listed or read.chat == run):
            yield step.wrong_answer(read)


def _sees_a_dead_chats_entry(step: Step) -> bool:
    return bool(step.observation) and any(name in step.after.dead for name in AUDIT.of(step.after))


@invariant("declassify", "audit", is_tested_by=_sees_a_dead_chats_entry)
def audit_never_shields(step: Step) -> Iterator[Failure]:
    """A declassification survives its chat, and covers no other.

    Why: the ledger must outlive the chat to be an audit. If it is then consulted by id, it
    keeps the id's next holder public when that should be private.

    Not claimed: that a chat made by an older build is private before the next open.

    Broken by: a = create(); declassify(a); delete(a); b = old_create(affiliation="clinic");
    reopen(); b is public.
    """
    if not step.observation:
        return
    state = step.after
    declassified = [op.chat for op in step.history if isinstance(op, Declassify)]
    audited_ids = [state.record(chat).id for chat in declassified]
    for read, entries in step.answers("audit"):
        if entries != audited_ids:
            yield step.wrong_answer(read, audited_ids)
    successors = [name for name, chat in state.chats.items() if chat.id in audited_ids]
    for read, is_private in step.answers("is_private", of=set(successors) - set(declassified)):
        if PRIVATE.of(state, str(read.chat)) and not is_private:
            yield step.wrong_answer(read, True)
