"""Branch coverage of the store under test."""

import importlib
import inspect
import itertools
import json
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import define, field

from . import scratch
from .errors import CannotRun
from .target import Target

if TYPE_CHECKING:
    from coverage import Coverage

# Coverage keeps some kilobytes for every thread that it has traced, and a night of races starts
# threads by the hundred thousand. Those after this many go unmeasured.
MAX_THREADS = 2000


@define
class Branches:
    """Per source file, its branches as pairs of line numbers: those taken, and all of them."""

    files: dict[str, tuple[set[tuple[int, int]], set[tuple[int, int]]]] = field(factory=dict)

    def add(self, other: "Branches") -> None:
        for name, (taken, possible) in other.files.items():
            self.files.setdefault(name, (set(), possible))[0].update(taken)

    def summary(self) -> dict[str, tuple[int, int]]:
        return {name: (len(taken), len(every)) for name, (taken, every) in self.files.items()}


@contextmanager
def measuring(target: Target, wanted: bool) -> Iterator[Branches]:
    """The branches that the block takes in the target's sources, filled in when it ends."""
    branches = Branches()
    names = _source_files(target) if wanted else {}
    if not names:
        yield branches
        return
    from coverage import Coverage

    patterns = [re.sub(r"[][*]", "?", str(path)) for path in names]
    coverage = Coverage(data_file=None, config_file=False, branch=True, include=patterns)
    try:
        with _tracing(coverage, target):
            yield branches
    finally:
        for path, report in _file_reports(coverage, list(names)).items():
            # What lies outside any function ran on import, before anything could be measured.
            functions = [each for name, each in report["functions"].items() if name]
            taken = {(a, b) for each in functions for a, b in each["executed_branches"]}
            missed = {(a, b) for each in functions for a, b in each["missing_branches"]}
            if taken or missed:
                branches.files[names[Path(path).resolve()]] = taken, taken | missed


def _source_files(target: Target) -> dict[Path, str]:
    """Each file to measure, and its name from the top of its package."""
    if target.name.startswith("exec:"):
        return {}
    is_defined = inspect.isclass(target.factory) or inspect.isfunction(target.factory)
    own = [target.factory.__module__] if is_defined else []
    files = {}
    for name in target.sources or [name for name in own if name in sys.modules]:
        try:
            module = importlib.import_module(name)
        except Exception as error:
            raise CannotRun(f"{target.name}: `sources` has {name!r}: {error!r}") from error
        stem = name.replace(".", "/")
        if hasattr(module, "__path__"):
            for folder in map(Path, module.__path__):
                for path in sorted(folder.rglob("*.py")):
                    files[path.resolve()] = f"{stem}/{path.relative_to(folder).as_posix()}"
        elif (file := getattr(module, "__file__", None)) and file.endswith(".py"):
            files[Path(file).resolve()] = f"{stem}.py"
    return files


@contextmanager
def _tracing(coverage: "Coverage", target: Target) -> Iterator[None]:
    """Trace this thread, new ones, and an async adapter's loop, which is already running."""
    with warnings.catch_warnings(action="ignore"):
        coverage.start()
    install, threads = threading.gettrace(), itertools.count()

    def on_new_thread(*event: Any) -> Any:
        sys.settrace(None)
        return install(*event) if install and next(threads) < MAX_THREADS else None

    if install:  # There is none where coverage uses sys.monitoring, which sees every thread.
        threading.settrace(on_new_thread)
        if target.is_async:
            target.call(sys.settrace, install)
    try:
        yield
    finally:
        coverage.stop()  # This resumes any outer measurement, such as pytest-cov's.
        if target.is_async:
            target.call(sys.settrace, threading.gettrace())


def _file_reports(coverage: "Coverage", paths: list[Path]) -> dict[str, Any]:
    """The JSON report is coverage's only public account of single branches."""
    from coverage.exceptions import NoDataError

    with scratch.folder() as folder, warnings.catch_warnings(action="ignore"):
        coverage.get_data().add_arcs({})  # Or a block that ran none of them shows no branches.
        report = Path(folder) / "coverage.json"
        with suppress(NoDataError):
            coverage.json_report([*map(str, paths)], outfile=str(report), ignore_errors=True)
            return dict(json.loads(report.read_bytes())["files"])
    return {}
