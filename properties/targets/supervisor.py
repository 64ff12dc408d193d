"""The one supervisor of a store's processes, for every command and for pytest.

The store never runs in the process that holds the history. So its death or its hang is just
another answer, and the search goes on with a new host.
"""

import copy
import importlib
import shutil
import warnings
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Self

from .. import scratch
from .process import Host, HostLost
from .reuse import Reuse
from .target import Target

if TYPE_CHECKING:
    from ..llm import ScriptedLLM

# The store's folder lies deeper than the `..` of any id and owner together can reach.
NESTING = "out/of/any/reach"
LEAKED = 100  # More descriptors or threads than a host began with, after which it is replaced.
HOST_LIFE = 5000  # Histories. What a store leaks in memory goes with its host.
SHORT_TIMEOUT = 0.4
COVERAGE_TIMEOUT = 60.0  # To start or to save it. That is our work, and no call of the store's.


class Supervisor:
    def __init__(
        self,
        target: Target,
        measuring: tuple[str, list[str]] | None = None,
        within: Path | None = None,
    ) -> None:
        """`measuring` is where hosts write their coverage, and the files that they measure."""
        self.target, self.measuring = target, measuring
        self.timeout = target.call_timeout
        self.warnings: dict[str, str] = {}  # By what each is about, so that it is said once.
        self.hangs: Counter[str] = Counter()  # By the name of the operation, or "observe".
        self._scratch = scratch.folder(within)
        self.root = Path(self._scratch.name).resolve()
        self._hosts: dict[str, Host] = {}
        self._histories: Counter[Host] = Counter()
        self._at_first: dict[Host, tuple[int, int]] = {}
        self._numbers = count(1)
        self.reuse = Reuse()
        self.llm: ScriptedLLM | None = None
        if target.needs_llm:
            from .. import llm  # Only now, so that a target with no turns pays nothing for it.

            self.llm = llm.ScriptedLLM(target.tool)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.retire_hosts()
        finally:
            self._scratch.cleanup()
            if self.llm:
                self.llm.close()

    @property
    def short_timeout(self) -> float:
        """For a call that has hung before, or one of a history that did."""
        return min(self.target.call_timeout, SHORT_TIMEOUT + 300 * self.target.seconds_per_append)

    def judging_as(self, target: Target) -> Self:
        """The same processes, for the same store with other declarations. Only this supervisor
        need be closed, and it hears of no warning or hang that the other meets."""
        other = copy.copy(self)
        other.target, other.warnings, other.hangs = target, {}, self.hangs.copy()
        return other

    def host(self, role: str = "main", traced: bool = False) -> Host:
        """The role "old" is the old build's. Any other name is just another process."""
        key = f"{role}-traced" if traced else role
        if key not in self._hosts or not self._hosts[key].is_alive:
            target = self.target.old if role == "old" else self.target
            assert target
            stack_file = self.root / f"{key}.stack"
            environment = self.llm.environment if self.llm else None
            self._hosts[key] = Host(target, stack_file, traced, "lane" in role, environment)
            if self.measuring and role != "old":
                self._hosts[key].ask(("measure", *self.measuring), COVERAGE_TIMEOUT)
        return self._hosts[key]

    def new_folder(self) -> Path:
        if kept := self.reuse.kept:  # This history has no use for that server.
            self.reuse.kept = None
            self.retire(kept.host)
            shutil.rmtree(self.root / "stores", ignore_errors=True)
        if self.llm:
            self.llm.forget()
        folder = self.root / "stores" / NESTING / f"store-{next(self._numbers)}"
        folder.mkdir(parents=True)
        return folder

    def strays(self, folder: Path) -> list[str]:
        """What has appeared outside the store's folder."""
        levels = [folder, *folder.parents[: NESTING.count("/") + 1]]
        found = [each for level in levels for each in level.parent.iterdir() if each != level]
        copies = self.target.copies
        return sorted(each.name for each in found if not any(map(each.match, copies)))

    def end(self, host: Host, folder: Path) -> None:
        """Close what a history has open, and remove its files unless its server is kept."""
        try:
            with suppress(HostLost):
                if host.is_alive and self.target.shares_imports:
                    _import_quietly(host.ask(("new_modules",), self.short_timeout + 1))
                if host.is_alive:
                    self._check_for_leaks(host, host.ask(("end",), self.short_timeout + 1))
        finally:
            if not self.reuse.kept:
                shutil.rmtree(self.root / "stores", ignore_errors=True)

    def _check_for_leaks(self, host: Host, counts: tuple[int, int]) -> None:
        self._histories[host] += 1
        first = self._at_first.setdefault(host, counts)
        descriptors, threads = counts[0] - first[0], counts[1] - first[1]
        histories = self._histories[host]
        if descriptors > LEAKED:
            held = host.ask(("leaks",), self.timeout)
            if len(held) > first[0] + LEAKED // 2:
                names = Counter(Path(each).name.partition(":")[0] for each in held)
                [(name, _)] = names.most_common(1)
                self.warnings["descriptors"] = (
                    f"the store leaks file descriptors: {descriptors} stayed open"
                    f" after {histories} histories, most of them on {name}"
                )
        if threads > LEAKED // 5:
            self.warnings["threads"] = (
                f"the store leaks threads: {threads} were left running after {histories} histories"
            )
        if max(descriptors, threads) > LEAKED or histories >= HOST_LIFE:
            self.retire(host)

    def retire_hosts(self, but_for_main: bool = False) -> None:
        """The next history gets a new process, with nothing in it from an earlier one."""
        for role, host in self._hosts.items():
            if not (but_for_main and role.startswith("main")):
                self.retire(host)

    def retire(self, host: Host) -> None:
        try:
            if host.is_alive and (self.measuring or self.target.source[0] == "exec"):
                with suppress(HostLost, scratch.Interrupted):
                    timeout = COVERAGE_TIMEOUT if self.measuring else self.target.call_timeout
                    host.ask(("stop",), timeout)
        finally:
            host.kill()
            self._histories.pop(host, None)
            self._at_first.pop(host, None)


def _import_quietly(modules: list[str]) -> None:
    """A framework imports much on first use. Once we have too, each new host starts with it."""
    for name in modules:
        # Some are made by hand, and cannot be imported. A host that needs one makes it again.
        with suppress(Exception), warnings.catch_warnings(record=True):
            importlib.import_module(name)
