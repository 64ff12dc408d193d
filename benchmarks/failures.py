"""Searches as `check` does, in one process and with no shrinking, and pauses at each failure.

    python failures.py TARGET SEED FOLDER everything|plain|release

search_speed.py runs it in a store's environment, where "release" is for the sessionspec of commit
6e6691a. It prints "ready" after its imports, and then the path of a seed for each failing history.
After each line it waits for one on its input, so that its CPU time can be read.
"""

import importlib
import os
import sys
from pathlib import Path
from typing import Any
from unittest import mock

from sessionspec.properties.adapters import SHIPPED

ENDLESS = 10**9  # Examples.


def pause(line: object) -> None:
    print(line, file=channel, flush=True)
    sys.stdin.readline()


def search_now(name: str, seed: int, folder: Path, machine: str) -> None:
    from sessionspec.properties.history import seeds
    from sessionspec.properties.run.replay import blamed
    from sessionspec.properties.search.batch import Recorder
    from sessionspec.properties.search.check import batches, check
    from sessionspec.properties.search.loading import load_target
    from sessionspec.properties.search.search import Options, Search

    def take(recorder: Recorder, run: Any, source: str | None = None) -> None:
        recorder.report.tally.count(run)
        recorder.report.tally.examples += bool(source)
        if run.violations:
            pause(seeds.save(name, blamed(recorder.supervisor, run)[0], folder))

    pause("ready")
    with mock.patch.object(Recorder, "take", take):
        if machine == "plain":  # The baseline has no opening pass either.
            search = Search(load_target(name), seed, Options())
            search.run(batches(search, ["plain"], ENDLESS))
        else:
            check(load_target(name), seed, ENDLESS, machine=machine)


def search_as_released(name: str, seed: int, folder: Path) -> None:
    seeds, loading, search = (
        importlib.import_module(f"sessionspec.properties.{module}")
        for module in ("seeds", "loading", "search")
    )

    def end(_: object, run: Any) -> None:
        if run.violations:
            pause(seeds.save(name, run.violations[0], folder))

    pause("ready")
    with mock.patch.object(search.Search, "end", end):
        search.Search(loading.load_target(name), seed).explore(ENDLESS)


if __name__ == "__main__":
    name, seed, folder, machine = sys.argv[1:]
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # A store may print.
    shipped = SHIPPED.get(name)
    importlib.import_module(
        f"sessionspec.properties.adapters.{shipped.module}" if shipped else name.partition(":")[0]
    )
    if machine == "release":
        search_as_released(name, int(seed), Path(folder))
    else:
        search_now(name, int(seed), Path(folder), machine)
