"""What an extension gets from the suite, shown on the examples, which use only the public API."""

import json
import sys
from importlib import import_module
from itertools import islice
from pathlib import Path

import pytest
from attrs import frozen
from hypothesis import strategies as st

from sessionspec.model.faults import Crash
from sessionspec.model.lifecycle import Create, Delete, Recreate
from sessionspec.model.races import Race
from sessionspec.model.text import planted_word
from sessionspec.properties import verify
from sessionspec.properties.errors import CannotRun
from sessionspec.properties.extend import Feature, OnChat, Outcome, Slot
from sessionspec.properties.machines.schedule import Schedule
from sessionspec.properties.run.runner import Run
from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.playing import play_plan
from sessionspec.properties.search.triage import Terms
from sessionspec.properties.targets.supervisor import Supervisor
from tests.toys import ROOT, InMemory, play, replayed, variant

EXAMPLES = ROOT / "examples" / "extensions"
sys.path.append(str(EXAMPLES))
approvals, labels = import_module("approvals"), import_module("labels")

# For each example: the invariant that its fault breaks, and the shortest history that does so.
FAULTS = {
    "editing": ("matches-model", ["append", "append", "create", "create", "edit_message"]),
    "expiry": ("matches-model", ["append", "create", "expire"]),
    "labels": ("matches-model", ["add_label", "create", "delete_labelled"]),
    "approvals": ("allowed-only-by-an-answer", ["answer", "ask", "create"]),
    "preview": ("matches-model", ["append", "create", "rewind"]),
}
SMALL = 10  # Examples.


@pytest.mark.parametrize("example", FAULTS)
def test_a_sound_store_passes_with_each_new_operation_drawn(example):
    adapter = import_module(example).Sound
    result = check(load_target(adapter), seed=0, examples=SMALL)
    assert (result.findings, result.problems, result.warnings) == ([], [], [])
    [feature] = adapter.extensions
    assert all(result.tally.operations[each.name] for each in feature.operations)
    assert all(result.invariants[each.name] == "held" for each in feature.invariants)


@pytest.mark.parametrize("example", FAULTS)
def test_a_fault_is_found_shrunk_saved_and_replayed(example, tmp_path, in_process):
    invariant, operations = FAULTS[example]
    with pytest.raises(AssertionError, match=invariant):
        verify(import_module(example).Faulty, examples=SMALL, save=tmp_path / "seeds")
    saved = [json.loads(path.read_text()) for path in (tmp_path / "seeds").glob("*.json")]
    histories = [sorted(op["op"] for op in seed["operations"]) for seed in saved]
    assert min(histories, key=len) == operations
    for store, verdict in (("Faulty", "still there"), ("Sound", "fixed")):
        done = in_process("replay", "seeds", "--target", f"{example}:{store}", "--json")
        assert {each["verdict"] for each in done.json["replays"]} == {verdict}


def test_a_seed_imports_nothing_by_itself(tmp_path, in_process):
    (tmp_path / "trap.py").write_text("open('imported', 'w').close()")
    operations = [{"op": "create", "chat": "a"}, {"op": "add_label", "chat": "a", "label": "x"}]
    seed = {"format": 1, "invariant": "matches-model", "operations": operations}
    (tmp_path / "seed.json").write_text(json.dumps(seed | {"target": "trap:Chats"}))
    unnamed = in_process("replay", "seed.json")
    assert (unnamed.code, "pass it as --target" in unnamed.errors) == (2, True)
    unextended = in_process("replay", "seed.json", "--target", "toy_store:ToyStore")
    assert (unextended.code, "unknown operation 'add_label'" in unextended.errors) == (2, True)
    assert not Path("imported").exists()


def broken(adapter, history):
    return [violation.invariant for violation in play(adapter, history)]


def verdict(adapter, invariant, *history):
    """A replay tries a fault, or a held lane, at each of its points."""
    return replayed(adapter, invariant, history).verdict


class ChecksThenAnswers(approvals.Sound):
    def answer(self, chat, key, verdict):
        if self.requests_of(chat).get(key) != "pending":
            raise LookupError(key)
        self.db.execute("UPDATE requests SET status = ? WHERE key = ?", [verdict, key])


class AnswersInTwoSteps(approvals.Sound):
    def answer(self, chat, key, verdict):
        super().answer(chat, key, "answering")
        self.db.execute("UPDATE requests SET status = ? WHERE key = ?", [verdict, key])


class KeepsRequests(approvals.Sound):
    tables = "CREATE TABLE IF NOT EXISTS requests (chat TEXT, key TEXT, status TEXT);"


class LogsKeys(approvals.Sound):
    tables = approvals.Sound.tables + "CREATE TABLE IF NOT EXISTS log (line TEXT);"

    def ask(self, chat, key):
        super().ask(chat, key)
        self.db.execute("INSERT INTO log VALUES (?)", [key])


KEY = planted_word("key")
ASKED = Create("a"), approvals.Ask("a", KEY)
DENY = approvals.Answer("a", KEY, "denied")


def test_its_operations_are_raced():
    race = Race(((DENY,), (DENY,)), "threads", at=0)
    assert verdict(ChecksThenAnswers, "linearizable", *ASKED, race) == "still there"
    assert verdict(approvals.Sound, "linearizable", *ASKED, race) == "passes"


def test_its_operations_are_crashed():
    if not load_target(approvals.Sound).can("disk-errors"):
        pytest.skip("system calls cannot be traced here")
    crash = Crash(DENY, "kill", 0)
    assert verdict(AnswersInTwoSteps, "all-or-nothing", *ASKED, crash) == "still there"
    assert verdict(approvals.Sound, "all-or-nothing", *ASKED, crash) == "passes"


@pytest.mark.parametrize("source", ["races", "faults"])
def test_the_search_puts_its_operations_in_races_and_under_faults(source, monkeypatch):
    wrapped, apply = set(), Run.apply

    def watch(run, op):
        wrapped.update(part.name for part in op.wrapped())
        apply(run, op)

    monkeypatch.setattr(Run, "apply", watch)
    with Supervisor(load_target(approvals.Sound)) as supervisor:
        plans = (
            each for each in Schedule(supervisor.target, 0).everything() if each.source == source
        )
        reports = [play_plan(supervisor, Terms(), each) for each in islice(plans, SMALL)]
    assert [each for report in reports for each in report.failures] == []
    assert wrapped & {"ask", "answer"}


def test_what_it_gives_a_chat_is_not_inherited():
    history = [*ASKED, Delete("a"), Recreate("b", "a")]
    assert "no-inheritance" in broken(KeepsRequests, history)


def test_what_it_gives_a_chat_is_not_left_behind():
    assert broken(LogsKeys, [*ASKED, Delete("a")]) == ["nothing-left-behind"]
    assert broken(approvals.Sound, [*ASKED, Delete("a")]) == []


def test_the_spec_of_a_target_has_its_extensions(in_process):
    spec = in_process("spec", "approvals:Sound").out
    assert "| `answer(chat, key, verdict)` | operation | Settles a request" in spec
    assert "| `requests_of(chat)` | read | Each request's key" in spec
    assert "## allowed-only-by-an-answer" in spec
    assert "allowed-only-by-an-answer" not in in_process("spec").out


def test_the_whole_example_in_the_manual_finds_a_fault():
    manual = (ROOT / "docs" / "extending.md").read_text()
    names = {"__name__": "manual"}
    exec(manual.split("```python\n")[1].split("```")[0], names)

    class Labelled(InMemory):
        extensions = (names["labels"],)

        def __init__(self, folder):
            super().__init__(folder)
            self.labels = set()

        def add_label(self, chat, label):
            if chat in self.held:
                self.labels.add((chat, label))

        def labels_of(self, chat):
            return sorted(label for holder, label in self.labels if holder == chat)

    with pytest.raises(AssertionError, match="no-inheritance"):
        verify(Labelled, examples=SMALL, save=None)


def with_a_poke(effect=lambda self, state: state):
    feature = Feature("poking")
    feature.operation(frozen(type("Poke", (OnChat,), {"apply": effect})))
    adapter = variant(extensions=[feature], poke=lambda self, chat: self.held[chat])
    return feature, adapter


def oops(*_):
    return 1 / 0


def in_an_invariant(feature):
    @feature.invariant
    def claim(step):
        yield oops()


def in_a_read(feature):
    feature.read(lambda state, chat: oops(), method="peek")


@pytest.mark.parametrize(
    "spoil",
    [in_an_invariant, in_a_read, lambda f: f.after(oops), lambda f: f.precondition(oops)],
    ids=["invariant", "read", "after", "precondition"],
)
def test_a_bug_in_a_hook_is_exit_2_with_its_line(checked, spoil):
    feature, adapter = with_a_poke()
    spoil(feature)
    done = checked(variant(adapter, peek=lambda self, chat: None))
    assert done.code == 2
    assert "ZeroDivisionError" in done.out + done.errors
    assert "test_extensions.py" in done.out + done.errors


@pytest.mark.parametrize(
    ("effect", "complaint"),
    [
        (oops, "ZeroDivisionError"),
        (lambda self, state: None, "must return a State"),
        (lambda self, state: [], "must return a State"),
        (lambda self, state: Outcome(state, 1), "is_query"),
    ],
)
def test_a_bug_in_an_effect_is_exit_2(checked, effect, complaint):
    done = checked(with_a_poke(effect)[1])
    assert done.code == 2
    assert complaint in " ".join((done.out + done.errors).split())


def test_an_adapter_must_have_each_method_of_its_extensions():
    with pytest.raises(CannotRun, match=r"no method add_label\(chat, label\)"):
        load_target(variant(extensions=[labels.labels]))


def test_a_method_that_is_set_to_none_is_left_out_and_the_rest_are_checked():
    target = load_target(variant(labels.Sound, delete_labelled=None))
    assert target.lacking(labels.DeleteLabelled("red")) == "delete_labelled"
    assert target.lacking(labels.AddLabel("a", "red")) is None


class Undecorated(OnChat):
    label: str


@pytest.mark.parametrize(
    ("declare", "complaint"),
    [
        (lambda f: f.operation(Undecorated), "attrs.frozen"),
        (lambda f: f.operation(labels.AddLabel), "needs a strategy for its field 'label'"),
        (lambda f: f.operation(labels.AddLabel, lable=st.text()), "has no field 'lable'"),
        (lambda f: f.read(lambda state, chat, key: None), "values for 'key'"),
        (lambda f: f.invariant(lambda step: True), "must yield a Failure"),
    ],
)
def test_a_mistake_in_a_declaration_is_named_at_once(declare, complaint):
    with pytest.raises(TypeError, match=complaint):
        declare(Feature("mine"))


def test_a_slot_may_have_the_name_of_another():
    assert Slot("grants", ()) != Slot("grants", ())


@pytest.mark.parametrize(
    ("use", "parameters"),
    [
        ("labels.read(lambda state, chat, label: 0, arguments=lambda state: [])", "state, chat"),
        ("labels.after(lambda state, op: state)", "before, op, after"),
        ("labels.precondition(lambda op: None)", "state, op"),
    ],
)
def test_a_function_with_too_few_parameters_is_named_by_its_line(
    use, parameters, in_process, tmp_path
):
    (path := tmp_path / "too_few.py").write_text(
        f"from sessionspec.properties.extend import Feature\nlabels = Feature('labels')\n{use}\n"
    )
    code, out, errors = in_process("check", "too_few:Chats")
    assert (code, out, errors.count("\n")) == (2, "", 1)
    assert f"({path}:3) must be a function of ({parameters})" in errors


@pytest.mark.parametrize("values", [(), "red", ("red", "blue")])
def test_arguments_that_do_not_fit_the_read_are_named_by_their_line(values, checked):
    def has_label(state, chat, label):
        return False

    labels = Feature("labels")
    labels.read(has_label, arguments=lambda state, chat: [values])
    adapter = variant(extensions=[labels], has_label=lambda self, chat, label: False)
    code, _, errors = checked(adapter, examples=1)
    assert (code, errors.count("\n")) == (2, 1)
    assert f"({__file__}:" in errors and f"must give tuples of (label), not {values!r}" in errors
