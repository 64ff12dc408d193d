"""Puts operations and reads to a store in its host, and takes in the replies."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from attrs import evolve, frozen

from sessionspec.model.answers import Error
from sessionspec.model.features.items import AppendItems
from sessionspec.model.inputs import is_odd_name, normalised
from sessionspec.model.operations import Birth, Op
from sessionspec.model.state import START, State

from .. import scratch
from ..errors import CannotRun
from ..faults.images import SyncedState
from ..faults.unseen import WORD
from ..features.feature import NOTHING, handle
from ..features.return_types import MESSAGES, ReturnType
from ..history.text import show
from ..host.replies import Reply
from ..host.session import Call, Session
from ..observe.step import Observation, Read
from ..targets.process import Handler, Host, HostLost
from ..targets.reuse import Ids, KeptServer
from ..targets.supervisor import Supervisor
from ..targets.target import DUMP
from .options import RunOptions

READS_AT_ONCE = 40  # They share one time limit.
LOG_LINES, LOG_WIDTH = 20, 200


@frozen
class Done:
    """What the store made of an operation."""

    result: object = None  # An `Error`, a query's answer, or None.
    minted: str | None = None  # The id of the chat that it started.

    @property
    def has_failed(self) -> bool:
        return isinstance(self.result, Error)


class Driver:
    """One history's store, in a fresh folder, or on a server that is reused."""

    def __init__(self, supervisor: Supervisor, options: RunOptions) -> None:
        if supervisor.target.can("http"):  # Its server has to start again in any case.
            options = evolve(options, crashes_for_real=True)
        self.supervisor, self.options, self.target = supervisor, options, supervisor.target
        configs = self.target.configs
        self.config = options.config if options.config in configs else configs[0]
        self.may_reuse = self.target.can("reuse") and not options.starts_on_old_build
        takes_a_server = self.may_reuse and not options.needs_a_fresh_store
        self.reused = supervisor.reuse.take(self.config) if takes_a_server else None
        self.folder = self.reused.folder if self.reused else supervisor.new_folder()
        self.ids = self.reused.next_ids if self.reused and self.target.can("caller") else Ids()
        may_lose_power = options.is_traced and self.target.can("power-loss", "disk-errors")
        self.synced = SyncedState(self.folder) if may_lose_power else None
        self._hosts: list[Host] = []  # Each that has had a part in this history.
        self._log: list[str] = []
        self.incarnations: dict[str, str] = {}  # Of the chats whose handles have one.
        self.fresh_starts = 0  # New processes that have been handed the handles.
        self.handles_had_text = False  # At the latest of those, one had a planted word.
        self._asked_ids: dict[str, str] = {}  # By their normal forms, if the store normalises.
        self.zone = "UTC"  # Of each process that has a part in this history.
        self._has_sent_items = False
        self.timeout = supervisor.short_timeout if options.expects_a_hang else supervisor.timeout
        if options.starts_on_old_build and self.target.old:
            self.target, self.host = self.target.old, supervisor.host("old")
        else:
            self.host = self.new_host()
        self.begin(self.host, 0)

    @property
    def vias(self) -> tuple[int, ...]:
        return (0, 1) if self.target.can("connections") else (0,)

    @property
    def is_on_old_build(self) -> bool:
        return self.target is not self.supervisor.target

    def new_host(self) -> Host:
        """A history that ends its process has its own, so that a leak can show in the other."""
        role = "short-lived" if self.options.crashes_for_real else "main"
        # A server that is kept must suit any history, and so is always traced.
        is_traced = self.options.is_traced or self.target.can("reuse", "disk-errors")
        return self.supervisor.host(role, traced=is_traced)

    def begin(self, host: Host, clock: int) -> None:
        request = "begin", str(self.folder), self.config, int(START.timestamp()) + clock, self.zone
        try:
            self.result_of(host.ask(request, max(self.supervisor.timeout, 60)))
        except HostLost as loss:
            raise CannotRun(f"{self.target.name}: {loss.error} between two histories") from None
        if host.listener:
            host.listener.observer = self.synced.observe if self.synced else None
        if host not in self._hosts:
            host.output.take()  # That is of an earlier history.
            self._hosts.append(host)

    def count_all_as_synced(self) -> None:
        """So that no later power loss takes back a change that the store never vouched for."""
        if self.synced:
            self.synced.settle()

    def log(self) -> tuple[str, ...]:
        """The last lines that the store has printed in this history."""
        for host in self._hosts:
            lines = host.output.take().replace(str(self.folder), ".").splitlines()
            self._log += [line.rstrip()[:LOG_WIDTH] for line in lines if line.strip()]
        del self._log[:-LOG_LINES]
        return tuple(self._log)

    def end(self, is_clear: bool = False) -> None:
        """With `is_clear`, nothing is left that would keep its server from being reused."""
        for host in self._hosts:
            if host.listener:
                host.listener.observer = None
        if self.synced:
            self.synced.close()
        try:
            if self.target.can("destroy_storage"):
                self._destroy_storage()
            if self.target.can("http") and self.host.is_alive:
                self._leave_server(is_clear)
        finally:
            self.supervisor.end(self.host, self.folder)

    def _leave_server(self, is_clear: bool) -> None:
        histories = self.reused.histories + 1 if self.reused else 1
        server = KeptServer(self.host, self.folder, self.config, histories)
        is_kept = is_clear and self.supervisor.reuse.offer(server)
        self.calls([(0, "@leave_server", (is_kept,), NOTHING)], "close")

    def _destroy_storage(self) -> None:
        """Even after Ctrl-C, or the store's death: what a server holds does not go by itself."""
        with scratch.uninterrupted():
            if not self.host.is_alive:
                self.host = self.new_host()
                self.begin(self.host, 0)
            if error := self.calls([(0, "@destroy", (), NOTHING)], "destroy_storage"):
                self.supervisor.warnings["destroy"] = f"destroy_storage failed: {error}"

    def ask(self, request: tuple[Any, ...], label: str, handler: Handler | None = None) -> Any:
        """The host's answer, or an `Error` if it has died or hung."""
        if scratch.interrupted.is_set() and not self.host.is_alive:  # We have killed it.
            raise scratch.Interrupted
        if not self.host.is_alive:
            return Error("died", "the store's process is gone", is_fatal=True)
        timeout = self.supervisor.short_timeout if label in self.supervisor.hangs else self.timeout
        if label == "open":  # A new process may have modules to import, or a program to start.
            timeout = max(timeout, min(self.supervisor.timeout, 3 * self.target.seconds_to_open))
        if label in ("open", "close", "reopen"):
            timeout += 3 * self.target.seconds_to_restart
        try:
            answer = self.host.ask(request, timeout, handler)
        except HostLost as loss:
            if loss.error.kind == "hung":
                self.supervisor.hangs[label] += 1
            return loss.error
        if type(answer) is tuple and answer[0] == "misuse":
            self.result_of(answer)
        return answer

    def calls(self, calls: list[Call], label: str, handler: Handler | None = None) -> Any:
        """What the last of the calls returns, or the first error."""
        return self.result_of(self.ask(("until_failure", calls), label, handler))

    def result_of(self, reply: Reply | Error) -> Any:
        if isinstance(reply, Error):
            return reply
        if reply[0] == "ok":
            return reply[1]
        if reply[0] == "misuse":
            raise CannotRun(f"{self.target.name}: {reply[1]}")
        if reply[0] == "died":
            self.host.kill()
            return Error("died", reply[1], is_fatal=True, stack=reply[2])
        _, kind, message, is_refusal, reason, stack = reply
        if "full" in message or "space" in message:
            scratch.require_room(self.supervisor.root)
        return Error(kind, message, is_refusal, reason, stack=stack)

    def open(self, handler: Handler | None = None) -> Error | None:
        """Open whichever connections are closed."""
        return self._on_each_connection("open", handler)

    def close(self, handler: Handler | None = None) -> Error | None:
        return self._on_each_connection("close", handler)

    def _on_each_connection(self, method: str, handler: Handler | None = None) -> Error | None:
        calls: list[Call] = [(via, f"@{method}", (), NOTHING) for via in self.vias]
        error: Error | None = self.calls(calls, method, handler)
        return error

    def abandon(self) -> Error | None:
        error: Error | None = self.calls([(0, "@abandon", (), NOTHING)], "close")
        return error

    def pack(self) -> Any:
        """The handles, for another process. None if they cannot travel."""
        packed = self.calls([(0, "@pack", (), None)], "pack")
        return None if isinstance(packed, Error) else packed

    def move_to(self, host: Host, packed: Any, clock: int) -> None:
        """Go on in another process, with the same folder and handles."""
        self.host = host
        self.begin(host, clock)
        handles = (content for (kind, _), content in packed.items() if kind == "chat")
        self.fresh_starts += 1
        self.handles_had_text = any(WORD.search(content) for content in handles)
        if error := self.calls([(0, "@unpack", (packed,), NOTHING)], "unpack"):
            raise CannotRun(
                f"{self.target.name}: its handles cannot pass between processes: {error}"
            )

    def restart(self, clock: int) -> Error | None:
        """Close the store, and open it in a new process, or here if its handles cannot travel."""
        packed = self.pack()
        if error := self.close():
            return error
        if packed is not None:
            self.supervisor.retire(self.host)
            self.move_to(self.new_host(), packed, clock)
        return self.open()

    def set_zone(self, zone: str) -> Error | None:
        """Close the store, and open it in this time zone."""
        self.zone = zone
        moving: list[Call] = [(0, "@set_zone", (zone,), NOTHING)]
        return self.close() or self.calls(moving, "set_zone") or self.open()

    def hand_over(self, clock: int) -> Error | None:
        """The old build closes the folder, and the new one takes its place."""
        packed = self.pack()
        if packed is None:
            raise CannotRun(
                f"{self.target.name}: handles cannot be pickled, and there is no attach()"
            )
        if error := self.close():
            return error
        with suppress(HostLost):
            self.host.ask(("end",), self.timeout)
        self.target = self.supervisor.target
        self.count_all_as_synced()
        self.move_to(self.new_host(), packed, clock)
        return None

    def calls_for(self, op: Op, state: State) -> list[Call]:
        if isinstance(op, Birth) and state.policy.id_form == "normalised":
            if asked := op.id_in(state):
                self._asked_ids[normalised(asked)] = asked
        self._has_sent_items |= isinstance(op, AppendItems)
        calls = self.target.operations[op.name].calls(op, state, self.target.methods)
        return self._with_stored_ids(calls)

    def _with_stored_ids(self, calls: list[Call]) -> list[Call]:
        return [self.ids.marked(call, self.target.parameters) for call in calls]

    def perform(self, op: Op, state: State, handler: Handler | None = None) -> Done:
        calls = self.calls_for(op, state)
        value = self.calls(calls, op.name, handler)
        if any(via is None for via, *_ in calls):  # Something other than the store has acted.
            self.count_all_as_synced()
        return self.done(op, state, value)

    def done(self, op: Op, state: State, value: Any) -> Done:
        if isinstance(value, Error):
            return Done(value)
        if isinstance(op, Birth):
            self.incarnations[op.chat] = value["incarnation"]
            return Done(None, self._id_of(op, state, value))
        if op.is_query:
            return Done(
                self._converted(op.name, self.target.operations[op.name].calling.returns, value)
            )
        return Done()

    def _id_of(self, op: Birth, state: State, born: dict[str, Any]) -> str:
        asked, name = op.id_in(state), self.target.name
        if asked is None and born["id"] is None:
            raise CannotRun(
                f"{name}: {op.name} must return the new chat's handle:"
                " its id, or an object with an `id`"
            )
        is_its_id = born["is_bare"] and (state.policy.ids, state.policy.handles) == ("caller", "id")
        if asked is not None and is_its_id and not is_odd_name(asked):
            if normalised(asked) not in normalised(self.ids.asked(born["id"])):
                raise CannotRun(
                    f"{name}: {op.name} was given the id {asked!r} and returned {born['id']!r};"
                    ' a store that picks its own ids needs policy ids="store"'
                )
        return str(born["id"]) if asked is None else asked

    def observe(self, reads: Sequence[Read], via: int) -> Observation:
        answers: dict[Read, object] = {}
        at_once = 1 if self.options.reads_singly else READS_AT_ONCE
        for start in range(0, len(reads), at_once):
            some = reads[start : start + at_once]
            calls = self._with_stored_ids([call_for(read, via) for read in some])
            replies = self.ask(("each", calls), "observe")
            if isinstance(replies, Error):  # It is put down to the first read.
                replies = [replies]
            for read, reply in zip(some, replies, strict=False):
                value = self.result_of(reply)
                if not isinstance(value, Error):
                    returns = self.target.readings[read.method].returns
                    value = self._converted(read.method, returns, value)
                answers[read] = value
                if not self.host.is_alive:
                    return Observation(answers, via)
        return Observation(answers, via)

    def dump(self) -> dict[str, list[str]]:
        dumped = self.calls([(0, "dump_storage", (), None)], "dump_storage")
        if isinstance(dumped, Error):
            raise CannotRun(f"{self.target.name}: dump_storage failed: {dumped}")
        places: dict[str, list[str]] = self._converted("dump_storage", DUMP, dumped)
        return places

    def _as_asked(self, chat_id: str) -> str:
        """A store that normalises ids may give one back in any form."""
        chat_id = self.ids.asked(chat_id)
        if not self._asked_ids:
            return chat_id
        return self._asked_ids.get(normalised(chat_id), chat_id)

    def _converted(self, method: str, returns: ReturnType, value: object) -> Any:
        try:
            return returns.map_ids(self._as_asked, returns.convert(value))
        except (AttributeError, KeyError, TypeError, ValueError):
            returned = f"{type(value).__name__} {show(value, 80)}"
            problem = f"{method} must return {returns.description}, not {returned}"
            # An item need not fit the form of a message. The model says whether it may be there.
            if self._has_sent_items and returns is MESSAGES:
                return Error("TypeError", problem)
            raise CannotRun(f"{self.target.name}: {problem}") from None


def call_for(read: Read, via: int) -> Call:
    """A few reads take more than one call, and the host's session makes those."""
    method = f"@{read.method}" if read.method in Session.READS else read.method
    arguments = read.args if read.chat is None else (handle(read.chat), *read.args)
    return via, method, arguments, None
