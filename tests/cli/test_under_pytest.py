"""`verify`, `regressions` and `state_machine`, in a user's own tests."""

import sys
import threading

import hypothesis
import pytest

from sessionspec.properties import regressions, state_machine, verify
from sessionspec.properties.errors import CannotRun
from sessionspec.properties.search.check import MACHINES
from tests.toys import InMemory, exits, forgets_role, variant


def test_verify_saves_a_seed_that_serves_as_regression_or_as_known(tmp_path, capsys):
    broken = variant(read=forgets_role)
    with pytest.raises(AssertionError, match="matches-model is broken"):
        verify(broken, examples=10, save=tmp_path)
    [seed] = tmp_path.iterdir()

    with pytest.raises(pytest.fail.Exception, match="still there"):
        regressions(tmp_path, broken)(seed)
    regressions(tmp_path, InMemory)(seed)

    verify(broken, examples=10, save=None, known=tmp_path)
    assert "known: matches-model: read: role changed" in capsys.readouterr().out
    with pytest.warns(UserWarning, match="is fixed"):
        verify(InMemory, examples=1, save=None, known=tmp_path)


def test_the_first_line_of_the_failure_says_what_went_wrong():
    class Local(InMemory):
        delete = exits

    with pytest.raises(AssertionError) as raised:
        verify(Local, examples=3, save=None)
    first, *_, last = str(raised.value).splitlines()
    assert first.startswith("matches-model: delete(a): expected success, got the store's process")
    assert last.endswith("(seed 0)")


@pytest.mark.parametrize("is_sound", [True, False])
def test_verify_takes_a_closure(is_sound):
    def open_store(folder):
        return (InMemory if is_sound else variant(read=forgets_role))(folder)

    if is_sound:
        verify(open_store, examples=3, save=None)
    else:
        with pytest.raises(AssertionError, match="1 violation"):
            verify(open_store, examples=3, save=None)


@pytest.mark.parametrize("machine", MACHINES)
def test_verify_takes_the_name_of_a_machine(machine, capsys):
    verify(InMemory, examples=2, save=None, machine=machine)
    assert "no violation in 2 examples" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"examples": -1}, ValueError),
        ({"call_timeout": 0}, ValueError),
        ({"machine": "none"}, CannotRun),
        ({"known": "misspelt"}, CannotRun),
    ],
)
def test_a_bad_argument_is_an_error(arguments, error):
    with pytest.raises(error):
        verify(InMemory, save=None, **arguments)


def test_regressions_warns_of_a_misspelt_folder(tmp_path):
    with pytest.warns(UserWarning, match="there is no folder .*regresions"):
        regressions(tmp_path / "regresions")


THREADED = """
from concurrent.futures import ThreadPoolExecutor
from tests.toys import InMemory

WRITER = ThreadPoolExecutor(1)
WRITER.submit(int).result()

class Store(InMemory):
    def append(self, chat, messages):
        WRITER.submit(super().append, chat, messages).result()
"""


@pytest.mark.parametrize("by_name", [True, False])
def test_a_module_may_rely_on_a_thread_that_it_starts_on_import(tmp_path, monkeypatch, by_name):
    (tmp_path / "threaded.py").write_text(THREADED)
    monkeypatch.syspath_prepend(tmp_path)
    import threaded

    try:
        verify("threaded:Store" if by_name else threaded.Store, examples=3, save=None)
    finally:
        sys.modules.pop("threaded").WRITER.shutdown()


def test_a_fixtures_thread_does_not_undo_its_set_up(monkeypatch):
    is_over = threading.Event()
    thread = threading.Thread(target=is_over.wait)
    thread.start()
    monkeypatch.setattr(InMemory, "read", forgets_role)
    try:
        with pytest.raises(AssertionError, match="matches-model is broken"):
            verify(InMemory, examples=3, save=None)
    finally:
        is_over.set()
        thread.join()


def run_as_a_test_case(adapter):
    case = state_machine(adapter).TestCase
    case.settings = hypothesis.settings(
        case.settings, max_examples=10, stateful_step_count=10, phases=[hypothesis.Phase.generate]
    )
    case().runTest()


def test_the_state_machine_passes_on_a_sound_store():
    run_as_a_test_case(InMemory)


@pytest.mark.parametrize(
    ("members", "seen"),
    [({"append": lambda *_: None}, r"got \[\]|got success"), ({"delete": exits}, "exited with")],
)
def test_the_state_machine_fails_on_a_faulty_store(members, seen):
    with pytest.raises(AssertionError, match=seen):
        run_as_a_test_case(variant(**members))
