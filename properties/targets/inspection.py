"""Opens an adapter once, to check it and to learn what it offers."""

import difflib
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from attrs import evolve

from sessionspec.model.features.chat_order import CHAT_ORDER
from sessionspec.model.policy import REQUIRED_ROLES, Policy
from sessionspec.model.state import START

from .. import scratch
from ..errors import CannotRun
from ..faults import network, syscalls
from ..faults.images import photograph
from ..features.feature import NOTHING, handle
from ..features.times import ZONES
from ..host import zones
from ..host.inspection import ATTRIBUTES
from ..host.serving import ServerFailed
from ..host.session import Call
from . import turns
from .policies import declared_policy
from .process import Host, HostLost
from .supervisor import Supervisor
from .target import Target, in_words

SCOPES = ("chat", "owner", "app")
# Names by which stores commonly know our methods.
SYNONYMS = {
    "list_chats": "chats",
    "list_sessions": "chats",
    "clear": "clear_chat",
    "count": "count_messages",
}
SLOWEST_FAST, SLOWEST_MODERATE = 0.0001, 0.002  # Seconds a message, in a batch.
# The quickest of many batches is the store's speed, so that a busy machine seldom changes it.
TIMED_BATCHES, TIMING_SECONDS = 20, 0.1
SLOW_RESTART = 0.1  # Seconds, from which a server is reused between histories.
LOG_LINES = 5
PROBE, PROBE_ID = handle("probe"), "chat_1"


def inspect_adapter(target: Target) -> Target:
    """Fill in a target of which only the name, the source and the features are known.

    Whether it needs the scripted LLM is a guess at first. If that was wrong, and may have mattered,
    it is inspected again: a store with no `send` may call a provider of its own, for embeddings.
    """
    with Supervisor(evolve(target, needs_llm=turns.might_send(target))) as supervisor:
        inspected, llm = _inspected(target, supervisor), supervisor.llm
    may_have_mattered = llm is None or bool(llm.requests or llm.problems)
    if inspected.needs_llm == (llm is not None) or not may_have_mattered:
        return inspected
    with Supervisor(evolve(target, needs_llm=inspected.needs_llm)) as supervisor:
        return _inspected(target, supervisor)


def _inspected(target: Target, supervisor: Supervisor) -> Target:
    with _opened(target, supervisor, None) as (described, host, folder):
        _, names = host.ask(("until_failure", [(0, "@configs", (), None)]), target.call_timeout)
        probed = _probe(described, supervisor, host, folder)
    _check_same_storage(described, names)
    probed = evolve(probed, seconds_to_open_again=probed.seconds_to_open)
    if probed.is_slow_to_open and not probed.can("http"):  # It may have been busy importing.
        with _opened(target, supervisor, None) as (again, host, _), suppress(HostLost):
            again, _ = _with_a_chat(again, host)
            probed = evolve(probed, seconds_to_open_again=again.seconds_to_open)
    policies = {names[0]: described.policy}
    for name in names[1:]:
        with _opened(target, supervisor, name) as (other, _, _):
            policies[name] = other.policy
        if different := other.capabilities ^ described.capabilities:
            raise CannotRun(
                f"{target.name}: its configs {names[0]!r} and {name!r} must offer the same,"
                f" and only one has {in_words([min(different)])}"
            )
    return with_faults(evolve(probed, policies=policies))


def _check_same_storage(target: Target, configs: list[str]) -> None:
    named = target.same_storage
    if named and not (len(set(named)) == len(named) > 1 and set(named) <= set(configs)):
        raise CannotRun(
            f"{target.name}: `same_storage` must list two or more of its configs,"
            f" {configs}, not {list(named)}"
        )
    if named and not target.can("close", "read"):
        raise CannotRun(f"{target.name}: `same_storage` needs the methods close() and read(chat)")


@contextmanager
def _opened(
    target: Target, supervisor: Supervisor, config: str | None
) -> Iterator[tuple[Target, Host, Path]]:
    """The adapter under one config, or its first, in a fresh folder."""
    host, folder = supervisor.host(), supervisor.new_folder()
    is_on_a_server = hasattr(
        target.source[1], "destroy_storage"
    )  # Until it is open, its class says.
    try:
        described = _open_and_describe(target, host, folder, config)
        is_on_a_server = described.can("destroy_storage")
        yield described, host, folder
    except (scratch.Interrupted, KeyboardInterrupt):
        host.kill()  # It may be in the middle of a call.
        raise
    except CannotRun:
        is_on_a_server &= host.is_alive  # Another process would only die or hang in its turn.
        raise
    finally:
        if is_on_a_server:
            with scratch.uninterrupted(), suppress(HostLost, CannotRun):
                if not host.is_alive:
                    _begin(target, host := supervisor.host(), folder, config)
                host.ask(("until_failure", [(0, "@destroy", (), NOTHING)]), target.call_timeout)
    supervisor.end(host, folder)


def _open_and_describe(target: Target, host: Host, folder: Path, config: str | None) -> Target:
    try:
        started = time.monotonic()
        _begin(target, host, folder, config)
        target = evolve(target, seconds_to_open=time.monotonic() - started)
        return describe(target, host.ask(("facts",), target.call_timeout))
    except HostLost as loss:
        said = " ... ".join(line.strip() for line in loss.error.stack[-2:])
        problem = f"{loss.error} as it was first opened" + (said and f": {said}")
        raise CannotRun(f"{target.name}: {problem}") from None


def _begin(target: Target, host: Host, folder: Path, config: str | None) -> None:
    patience = max(target.call_timeout, 60) if target.source[0] != "exec" else target.call_timeout
    reply = host.ask(("begin", str(folder), config, int(START.timestamp())), patience)
    if reply[0] == "ok":
        reply = host.ask(("until_failure", [(0, "@open", (), NOTHING)]), patience)
    if reply[0] == "misuse":
        raise CannotRun(f"{target.name}: {reply[1]}")
    if reply[0] == "error":
        _, kind, message, _, _, stack = reply
        if kind == ServerFailed.__name__:
            raise CannotRun(f"{target.name}: {message}{_end_of_log(host)}")
        where = f" ({stack[-1]})" if stack else ""
        given = "a folder" if config is None else f"a folder and the config {config!r}"
        problem = f"{target.name}: calling it with {given} raised {kind}: {message}{where}"
        if printed := host.output.take().strip().splitlines()[-2:]:
            problem += f"; it last printed: {' ... '.join(line.strip()[:300] for line in printed)}"
        lacks_a_module = kind in ("ImportError", "ModuleNotFoundError")
        raise CannotRun(problem) from (ImportError(message) if lacks_a_module else None)


def _end_of_log(host: Host) -> str:
    lines = [line.strip()[:300] for line in host.output.take().splitlines() if line.strip()]
    return f"; its log ends: {' | '.join(lines[-LOG_LINES:])}" if lines else "; it logged nothing"


def describe(target: Target, facts: dict[str, Any]) -> Target:
    """What follows from the adapter's members alone."""
    name, attributes = target.name, facts["attributes"]
    policy = declared_policy(target, attributes.get("policy", {}))
    database = attributes.get("database")
    if not isinstance(database, str | None):
        raise CannotRun(f"{name}: `database` must be the SQLite file's path, not {database!r}")
    if database and (Path(database).is_absolute() or ".." in Path(database).parts):
        raise CannotRun(f"{name}: `database` must be a path within the folder, not {database!r}")
    if facts["bad_refusals"]:
        raise CannotRun(f"{name}: `refusals` must be a list of type, not {facts['bad_refusals']}")
    if policy.taken_id == "refusal" and not facts["lists_refusals"]:
        raise CannotRun(f'{name}: policy taken_id="refusal" needs a list of `refusals`')
    scopes = attributes.get("field_scopes", {})
    if not isinstance(scopes, dict) or any(each not in SCOPES for each in scopes.values()):
        raise CannotRun(f'{name}: `field_scopes` must map names to "chat", "owner" or "app"')
    methods = _methods(target, facts["fits"], facts["declined"], has_fields=bool(scopes))
    if not facts["is_reopened"]:
        methods -= {"close"}
    tool = attributes.get("tool") if "send" in methods else None
    if not isinstance(tool, str | None):
        raise CannotRun(f"{name}: `tool` must be the name of a tool, not {tool!r}")
    if policy.durability == "close" and "close" not in methods:
        raise CannotRun(f'{name}: policy durability="close" needs a method close()')
    described = evolve(
        target,
        needs_llm="send" in methods,
        tool=tool,
        methods=frozenset(methods),
        policy=policy,
        field_scopes=scopes,
        database=database,
        kept_tables=frozenset(_names(name, attributes, "kept_tables")),
        sources=tuple(_names(name, attributes, "sources")),
        async_methods=frozenset(facts["async"]),
        compound=frozenset(_names(name, attributes, "compound")),
        same_storage=tuple(_names(name, attributes, "same_storage")),
        lists_refusals=facts["lists_refusals"],
        warnings=(*target.warnings, *_near_misses(target, facts["members"])),
    )
    if facts["is_served"]:
        described = described.having("http")
    return described.having(*methods, *_implied(described))


def under_policy(target: Target, policy: Policy) -> Target:
    """The target as it would be, had its adapter declared this policy for every config."""
    other = evolve(target, policy=policy, policies=dict.fromkeys(target.policies, policy))
    before, after = set(_implied(target)), set(_implied(other))
    lost = before - after - target.methods
    return evolve(other, capabilities=target.capabilities - lost | after - before)


def _implied(target: Target) -> Iterator[str]:
    policy, sharing = target.policy, set(target.policy.sharing)
    if "threads" in sharing and target.source[0] == "exec":
        raise CannotRun(
            f'{target.name}: a child gets one request at a time, so it is raced by "processes"'
        )
    if sharing & {"threads", "processes"}:
        sharing.add("connections")
    if target.async_methods and "threads" in sharing:  # All of an async adapter is on one loop.
        sharing = sharing - {"threads"} | {"tasks"}
    if not target.async_methods:
        sharing.discard("tasks")
    is_in_the_host = target.source[0] != "exec" and not target.can("http")
    holds = {
        "recreate": policy.ids == "caller",
        "caller": policy.ids == "caller",
        "monotone": policy.ids == "monotone",
        "bad_input": policy.bad_input == "refused",
        "message_data": policy.message_data == "kept",
        "power-loss": policy.durability == "power-loss",
        "other-roles": policy.roles != REQUIRED_ROLES,
        "orphans": policy.runs_on_delete == "kept",
        "database": target.database is not None,
        # They are set up through a connection of ours, between two calls of the store.
        "failed-statements": bool(target.database and "connections" in sharing)
        and policy.durability != "close",
        "storage": target.database is not None or "dump_storage" in target.methods,
        "spend": "record_usage" in target.methods or target.methods >= {"send", "usage"},
        "message-ids": bool(target.methods & {"resend", "replace_message"}),
        "times": bool(target.methods & {"chat_times", "message_times"}),
        "chat-order": CHAT_ORDER.of(policy) != "any"
        and bool(target.methods & {"chats", "chats_of", "page_chats"}),
        "same_storage": bool(target.same_storage),
        "zones": all(map(zones.is_installed, ZONES)),
        "objects": is_in_the_host and "append" in target.methods,
        "tool": target.tool is not None,
        "cancel-turns": "send" in target.async_methods and not target.can("http"),
        "races": bool(sharing & {"tasks", "threads", "processes"}),
    }
    yield from sharing
    yield from (word for word, is_so in holds.items() if is_so)


def _methods(
    target: Target, fits: Mapping[str, bool], declined: list[str], has_fields: bool
) -> set[str]:
    def signature(method: str) -> str:
        return f"{method}({', '.join(target.parameters[method])})"

    methods = set(fits)
    extensions = [feature for feature in target.features if feature.is_extension]
    wanted = [each.name for feature in extensions for each in feature.operations]
    wanted += [each.method for feature in extensions for each in feature.readings]
    required = ["create"] if "send" in methods else ["create", "append", "read"]
    for method in (*required, *(each for each in wanted if each not in declined)):
        if method not in methods and method in target.parameters:
            raise CannotRun(f"{target.name}: the adapter has no method {signature(method)}")
    for method in sorted(methods):
        if not fits[method]:
            parameters = signature(method).removeprefix(method)
            raise CannotRun(f"{target.name}: {method} must be a method of {parameters}")
    if (of_fields := methods & {"set_field", "get_field"}) and not has_fields:
        raise CannotRun(f"{target.name}: an adapter with {max(of_fields)} must have `field_scopes`")
    for method, partner in _partners(target).items():
        if method in methods and partner not in methods:  # Nothing could check it.
            lack = f"the adapter has no method {signature(partner)}, which {method} needs"
            raise CannotRun(f"{target.name}: {lack}")
    return methods


def _partners(target: Target) -> dict[str, str]:
    partners = {
        "append": "read",
        "create_private": "is_private",
        "chats_of": "create_for",
        "delete_owner": "create_for",
    }
    for feature in target.features:
        partners |= {o.name: o.calling.shown_by for o in feature.operations if o.calling.shown_by}
        partners |= {each.method: each.needs for each in feature.readings if each.needs}
    return partners


def _near_misses(target: Target, members: list[str]) -> Iterator[str]:
    """A member that is nearly one of ours, where the adapter lacks that one."""
    known = {*target.parameters, *ATTRIBUTES, "refusals", "extensions", "configs"}
    known |= {"item_type", "ignored_fields"}
    absent = sorted(known.difference(members))
    for member in sorted(set(members) - known):
        nearest = difflib.get_close_matches(member, absent, n=1, cutoff=0.87)
        meant = SYNONYMS.get(member) or next(iter(nearest), None)
        if meant is None or meant not in absent:
            continue
        is_a_helper = member.startswith(meant) or meant.startswith(f"{member}_for")
        if not is_a_helper:
            yield f"the adapter's `{member}` is ignored: did you mean `{meant}`?"


def _is_list_of_names(value: Any) -> bool:
    is_collection = isinstance(value, list | tuple | set | frozenset | dict)
    return is_collection and all(isinstance(item, str) for item in value)


def _names(name: str, attributes: dict[str, Any], attribute: str) -> Any:
    value = attributes.get(attribute, ())
    if not _is_list_of_names(value):
        raise CannotRun(f"{name}: `{attribute}` must be a list of str, not {value!r}")
    return value


def _probe(target: Target, supervisor: Supervisor, host: Host, folder: Path) -> Target:
    """What only using the store can show. If that goes wrong, the search will say how."""

    def ask(*calls: Call) -> Any:
        return host.ask(("until_failure", list(calls)), target.call_timeout)

    llm = supervisor.llm
    with suppress(HostLost):
        target, born = _with_a_chat(target, host)
        if born[0] != "ok":
            return target
        before_writing = photograph(folder)
        if llm and target.can("send"):
            target = turns.probe_turns(target, llm, ask)
        seconds = _seconds_per_message(ask) if target.can("append") else target.seconds_per_turn / 2
        target = evolve(target, seconds_per_append=seconds)
        # A store with a dump may be on a server, with a file or two that no write changes.
        is_local = photograph(folder) != before_writing and not target.can("destroy_storage")
        can_travel = isinstance(ask((0, "@pack", (), None))[1], dict)
        reopen: list[Call] = [(0, "@close", (), NOTHING), (0, "@open", (), NOTHING)]
        started, patience = time.monotonic(), target.call_timeout + 3 * target.seconds_to_open
        has_reopened = host.ask(("until_failure", reopen), patience)[0] == "ok"
        if target.can("http"):
            target = evolve(target, seconds_to_restart=time.monotonic() - started)
        if llm and not target.can("append"):
            remembers = has_reopened and turns.remembers(llm, ask)
        else:
            remembers = has_reopened and _has_messages(ask((0, "read", (PROBE,), None)))
        has_files = any(path.is_file() for path in folder.rglob("*"))
        has_persisted = target.source[0] != "exec" and remembers
        is_kept = target.can("close") or has_persisted
        is_asked = target.can("caller")
        holds = {
            "bare-handles": born[1]["is_bare"] and (born[1]["id"] == PROBE_ID or not is_asked),
            "travel": can_travel,
            "files": has_files and is_kept and (is_local or not target.can("dump_storage")),
            "storage": has_files,
            "reuse": target.seconds_to_restart > SLOW_RESTART and not target.can("destroy_storage"),
            "fast": target.seconds_per_append < SLOWEST_FAST,
            "moderate": target.seconds_per_append < SLOWEST_MODERATE,
        }
        target = target.having(*(word for word, is_so in holds.items() if is_so))
    return target


def _with_a_chat(target: Target, host: Host) -> tuple[Target, Any]:
    """Many stores make their tables on first use, so a first create counts as part of opening."""
    started, chat_id = time.monotonic(), PROBE_ID if target.can("caller") else None
    born = host.ask(("until_failure", [(0, "create", (chat_id,), PROBE)]), target.call_timeout)
    return evolve(target, seconds_to_open=target.seconds_to_open + time.monotonic() - started), born


def _has_messages(reply: Any) -> bool:
    return reply[0] == "ok" and bool(reply[1])


def _seconds_per_message(ask: Callable[[Call], object]) -> float:
    batch = [{"role": "user", "text": "hello"}] * 10
    timings: list[float] = []
    while len(timings) < 4 or (len(timings) < TIMED_BATCHES and sum(timings) < TIMING_SECONDS):
        start = time.perf_counter()
        ask((0, "append", (PROBE, batch), NOTHING))
        timings.append(time.perf_counter() - start)
    return min(timings) / len(batch)


def with_faults(target: Target) -> Target:
    """Add the faults that this store, on this machine, can be given. Note those that it cannot."""
    notes, words = [], set()
    is_dumped_from_elsewhere = target.can("dump_storage") and not target.can("files")
    if is_on_a_server := target.can("destroy_storage") or is_dumped_from_elsewhere:
        target = target.having("server")
    no_tracing = syscalls.unavailable() if target.can("files") or target.can("processes") else ""
    if no_tracing is None:
        words |= {"pauses", "crash", "disk-errors"} if target.can("files") else {"pauses"}
    elif target.can("files"):
        words |= {"crash"} if target.can("travel") else set()
        notes.append(f"disk errors were not tried, and crashes were only real kills: {no_tracing}")
    if is_on_a_server and target.can("http"):
        notes.append("broken connections were not tried: the suite would break its own requests")
    elif is_on_a_server and (reason := network.unavailable()):
        notes.append(f"broken connections were not tried: {reason}")
    elif is_on_a_server:
        words.add("disconnect")
    # A server goes on with a request that its client has given up, so no read could judge a cancel.
    if target.async_methods - {"open", "close"} and not target.can("http"):
        words.add("cancel")
    if target.can("send", "travel") and (target.can("files") or is_on_a_server):
        words.add("kill-turns")
    if target.can("send") and not target.can("races"):
        notes.append(f"nothing was done while a turn was held, which needs {in_words(['races'])}")
    if words - {"pauses"}:
        words.add("faults")
    if target.can("processes") and not target.can("travel"):
        notes.append(
            "processes were not raced: handles cannot be pickled, and there is no attach()"
        )
        races = set() if target.capabilities & {"tasks", "threads"} else {"races"}
        target = evolve(target, capabilities=target.capabilities - {"processes"} - races)
    return evolve(target.having(*words), notes=(*target.notes, *notes))
