"""Branch coverage of the store under test."""

import importlib
import sys

import pytest
from attrs import evolve

from sessionspec.properties.errors import CannotRun
from sessionspec.properties.search.branches import measuring
from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.search import Options
from sessionspec.properties.targets.supervisor import Supervisor
from tests.toys import Async, InMemory, variant

SIGN = """
if __name__:
    ON_IMPORT = True

def sign(number):
    if number < 0:
        return -1
    return 1
"""


@pytest.fixture
def sign(tmp_path, monkeypatch):
    """A function of the package `signs`, which is already imported."""
    package = tmp_path / "odd [name]" / "signs"
    package.mkdir(parents=True)
    for name in ("used", "unused"):
        (package / f"{name}.py").write_text(SIGN)
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.chdir(tmp_path)
    yield importlib.import_module("signs.used").sign
    del sys.modules["signs"], sys.modules["signs.used"]


def coverage(adapter, workers=0):
    target = load_target(variant(adapter, sources=["signs"]))
    return check(target, 0, 10, Options(workers=workers, with_coverage=True)).coverage


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("workers", [0, 2])
def test_branches_add_up_across_processes_and_leave_no_file(sign, tmp_path, capfd, workers):
    class Both(InMemory):
        def read(self, chat):
            sign(len(self.held[chat]) - 1)
            return super().read(chat)

    (tmp_path / ".coveragerc").write_text("[run]\nomit = *\n")
    files = {*tmp_path.iterdir()}
    assert coverage(Both, workers) == {"signs/unused.py": (0, 2), "signs/used.py": (2, 2)}
    left = {path for path in tmp_path.iterdir() if path.name != ".hypothesis"}
    assert (left, capfd.readouterr()) == (files, ("", ""))


def test_the_limit_on_a_call_is_not_put_on_the_start_of_measuring(tmp_path):
    target = evolve(load_target(InMemory), call_timeout=1e-9)
    with Supervisor(target, (str(tmp_path / "coverage"), ["*/toys.py"])) as supervisor:
        assert supervisor.host().is_alive


def test_a_search_that_ran_none_of_the_sources_still_lists_them(sign):
    assert coverage(InMemory) == {"signs/unused.py": (0, 2), "signs/used.py": (0, 2)}


def test_the_loop_and_the_threads_of_an_async_adapter_are_measured(sign):
    class Both(Async):
        async def read(self, chat):
            sign(1)
            await self._run(sign, -1)
            return await super().read(chat)

    assert coverage(Both)["signs/used.py"] == (2, 2)


def test_what_is_measured(sign):
    def files(wanted=True, **changes):
        with measuring(evolve(load_target("store"), **changes), wanted) as measurement:
            return [*measurement.names.values()]

    assert files(sources=(), source=("object", sign)) == ["signs/used.py"]
    assert files(sources=("signs.unused",)) == ["signs/unused.py"]
    assert files(source=("exec", "node store.js")) == files(wanted=False) == []
    with pytest.raises(CannotRun, match=r"signs\.missing"):
        files(sources=("signs.missing",))
