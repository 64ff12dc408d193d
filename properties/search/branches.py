"""Branch coverage of the store under test. Each host measures its own, and leaves it in a file."""

import importlib.util
import json
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from attrs import frozen

from .. import scratch
from ..errors import CannotRun
from ..targets.target import Target


@frozen
class Measurement:
    folder: Path
    names: dict[Path, str]  # Each file that is measured, and its name from the top of its package.

    @property
    def orders(self) -> tuple[str, list[str]] | None:
        """For a host: where to write, and what to measure."""
        patterns = [re.sub(r"[][*]", "?", str(path)) for path in self.names]
        return (str(self.folder / "coverage"), patterns) if patterns else None

    def summary(self) -> dict[str, tuple[int, int]]:
        """For each file, how many of its branches were taken, and how many it has."""
        counts = {}
        for path, report in self._file_reports().items() if self.names else ():
            # What lies outside any function ran on import, before anything could be measured.
            functions = [each for name, each in report["functions"].items() if name]
            taken = sum(len(each["executed_branches"]) for each in functions)
            missed = sum(len(each["missing_branches"]) for each in functions)
            if taken or missed:
                counts[self.names[Path(path).resolve()]] = taken, taken + missed
        return counts

    def _file_reports(self) -> dict[str, Any]:
        """The JSON report is coverage's only public account of single branches."""
        from coverage import Coverage
        from coverage.exceptions import CoverageException

        coverage = Coverage(str(self.folder / "coverage"), config_file=False, branch=True)
        with warnings.catch_warnings(action="ignore"), suppress(CoverageException):
            coverage.combine()
            coverage.get_data().add_arcs({})  # Or a search that ran none of them shows no branches.
            report = self.folder / "report.json"
            coverage.json_report([*map(str, self.names)], outfile=str(report), ignore_errors=True)
            return dict(json.loads(report.read_bytes())["files"])
        return {}


@contextmanager
def measuring(target: Target, is_wanted: bool) -> Iterator[Measurement]:
    with scratch.folder() as folder:
        is_python = target.source[0] != "exec"
        yield Measurement(Path(folder), _source_files(target) if is_wanted and is_python else {})


def _own_module(target: Target) -> list[str]:
    named = str(target.import_name).partition(":")[0]
    name = getattr(target.source[1], "__module__", named)
    return [name] if name in sys.modules else []


def _source_files(target: Target) -> dict[Path, str]:
    """Each file to measure, and its name from the top of its package."""
    files = {}
    for name in target.sources or _own_module(target):
        try:
            module = sys.modules.get(name) or importlib.util.find_spec(name)
            if module is None:
                raise ModuleNotFoundError(f"No module named {name!r}")
        except Exception as error:
            raise CannotRun(f"{target.name}: `sources` has {name!r}: {error!r}") from error
        if isinstance(module, ModuleSpec):
            folders, file = module.submodule_search_locations, module.origin
        else:
            folders, file = getattr(module, "__path__", None), getattr(module, "__file__", None)
        stem = name.replace(".", "/")
        if folders:
            for folder in map(Path, folders):
                for path in sorted(folder.rglob("*.py")):
                    files[path.resolve()] = f"{stem}/{path.relative_to(folder).as_posix()}"
        elif file and file.endswith(".py"):
            files[Path(file).resolve()] = f"{stem}.py"
    return files
