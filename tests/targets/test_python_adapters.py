"""What someone who writes an adapter sees."""

import json
import uuid
from copy import deepcopy
from pathlib import Path

import pytest

from sessionspec.model.policy import Policy
from sessionspec.properties.errors import CannotRun
from sessionspec.properties.features import FEATURES
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.targets.target import parameters_of
from tests.toys import (
    EXAMPLE,
    ROOT,
    Async,
    Chats,
    InMemory,
    forgets_role,
    histories,
    rewinds_all_at_zero,
    search,
    steps,
    strips,
    variant,
)


def counts_from_zero(self, _):
    self.minted += 1
    return InMemory.create(self, self.minted - 1)


def test_the_example_is_short_and_is_the_one_in_the_docs():
    source = EXAMPLE.read_text()
    assert len(source.splitlines()) <= 40
    assert source in (ROOT / "docs" / "adapters.md").read_text()


def test_the_docs_name_every_method_and_policy():
    page = (ROOT / "docs" / "adapters.md").read_text()
    names = [f"`{name}({', '.join(each)})`" for name, each in parameters_of(FEATURES).items()]
    keys = [key.name for feature in FEATURES for key in feature.policy_keys]
    keys += Policy.__annotations__.keys() - {"of_features"}
    names += [f"| `{key}` |" for key in keys]
    assert [name for name in names if name not in page] == []


def test_the_example_passes(checked):
    code, out, _ = checked(Chats, "--json")
    assert (code, json.loads(out)["invariants"]["nothing-left-behind"]) == (0, "held")


@pytest.mark.parametrize("adapter", [InMemory, Async])
def test_four_methods_pass_and_the_rest_is_not_applicable(checked, adapter):
    code, out, _ = checked(adapter, "--json")
    statuses = json.loads(out)["invariants"]
    assert code == 0
    assert statuses["no-inheritance"] == statuses["matches-model"] == "held"
    assert (statuses.pop("all-or-nothing") == "not-applicable") == (adapter is InMemory)  # Cancels.
    assert {name for name, status in statuses.items() if status != "not-applicable"} == {
        "no-inheritance",
        "matches-model",
        "stale-handles-refused",
        "refusals-change-nothing",
        "values-are-copied",
    }


@pytest.mark.parametrize(
    "members",
    [
        {"policy": {"ids": "store"}, "create": lambda self, _: InMemory.create(self, uuid.uuid4())},
        {
            "policy": {"ids": "monotone", "handles": "incarnation"},
            "minted": 0,
            "create": counts_from_zero,
            "lookup": lambda self, id: int(id) if int(id) in self.held else None,
        },
        {
            "policy": {"late_write": "afresh"},
            "append": lambda self, chat, new: self.held.setdefault(chat, []).extend(deepcopy(new)),
        },
        {
            "policy": {"late_write": "ignored"},
            "append": lambda self, chat, new: self.held.get(chat, []).extend(deepcopy(new)),
        },
    ],
    ids=["uuids", "integers from zero", "afresh", "ignored"],
)
def test_stores_may_rightly_differ(members):
    result = search(variant(**members))
    assert (histories(result), result.invariants["stale-handles-refused"]) == ([], "held")


def not_a_database(self, folder):
    InMemory.__init__(self, folder)
    (folder / "notes").write_text("plain text " * 50)


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"read": None}, "no method read(chat)"),
        ({"grant": lambda self, chat, extension, affiliation: None}, "no method is_granted"),
        ({"append": lambda self, chat: None}, "append must be a method of (chat, messages)"),
        ({"__init__": lambda self: None}, "calling it with a folder"),
        ({"read": lambda self, chat: "text"}, "read must return a list"),
        ({"read": lambda self, chat: ["text"]}, "read must return a list"),
        ({"create": lambda self, id: None}, "create must return a handle"),
        ({"create": lambda self, id: InMemory.create(self, 7)}, 'needs policy ids="store"'),
        ({"policy": {"colour": "red"}}, "no policy is called 'colour'"),
        ({"policy": {"ids": "mine"}}, "policy ids is one of"),
        ({"kept_tables": "audit"}, "`kept_tables` must be a list"),
        ({"database": "absent.db"}, "absent.db"),
        ({"database": "notes", "__init__": not_a_database}, "notes: file is not a database"),
    ],
)
def test_a_mistake_exits_2_and_is_named(checked, members, words):
    code, out, err = checked(variant(**members))
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert words in err


@pytest.mark.parametrize("error", [OSError("disk on fire"), SystemExit("disk on fire")])
def test_an_unexpected_exception_is_a_violation_with_its_history(checked, error):
    def delete(self, chat):
        raise error

    code, out, _ = checked(variant(delete=delete), "--json")
    [violation] = json.loads(out)["violations"]
    assert code == 1
    assert steps(violation) == ["create", "delete"]
    assert f"{type(error).__name__}: disk on fire" in violation["message"]


def test_a_close_that_raises_is_a_violation():
    result = search(variant(Chats, close=lambda self: self.db.close() or 1 / 0), examples=5)
    [found] = [finding.violation for finding in result.findings]
    assert (found.invariant, found.subject) == ("reopen-changes-nothing", "reopen")
    assert found.signature.difference.startswith("raises ZeroDivisionError")


def test_only_a_listed_exception_is_a_refusal():
    assert search(variant(refusals=[KeyError])).exit_code == 0
    assert search(variant(refusals=[PermissionError])).exit_code == 1


def test_two_independent_bugs_are_both_reported():
    found = histories(search(variant(append=strips, rewind=rewinds_all_at_zero), examples=60))
    assert sorted(names for _, names in found) == [
        ["create", "append"],
        ["create", "append", "rewind"],
    ]


def test_a_table_may_be_kept_by_design():
    def delete(self, chat):
        Chats.delete(self, chat)
        with self.db:
            self.db.execute("CREATE TABLE IF NOT EXISTS deletions (chat TEXT)")
            self.db.execute("INSERT INTO deletions VALUES (?)", [chat])

    logs = variant(Chats, delete=delete)
    [found] = [finding.violation for finding in search(logs, examples=5).findings]
    assert (found.invariant, found.subject) == ("nothing-left-behind", "table deletions")
    assert search(variant(logs, kept_tables=["deletions"]), examples=5).exit_code == 0


def test_a_known_violation_is_green_until_another_comes_or_it_is_fixed(checked):
    assert checked(variant(read=forgets_role), "--save", "known")[0] == 1
    [seed] = Path("known").glob("*.json")

    code, out, _ = checked(variant(read=forgets_role), "--known", "known")
    assert (code, "known: matches-model" in out) == (0, True)

    worse = variant(read=forgets_role, delete=lambda self, chat: 1 / 0)
    code, out, _ = checked(worse, "--known", "known", "--json")
    assert (code, [found["known"] for found in json.loads(out)["violations"]]) == (1, [True, False])

    code, out, _ = checked(InMemory, "--known", "known")
    assert (code, f"fixed: the known violation in {seed}" in out) == (0, True)


def test_a_store_need_not_delete():
    result = search(variant(delete=None), examples=5)
    assert (result.exit_code, result.invariants["matches-model"]) == (0, "held")


@pytest.mark.parametrize(
    ("members", "warning"),
    [
        ({"polcy": {"ids": "store"}}, "`polcy` is ignored: did you mean `policy`?"),
        ({"list_chats": lambda self: []}, "`list_chats` is ignored: did you mean `chats`?"),
        ({"rewnd": lambda self, chat, count: None}, "`rewnd` is ignored: did you mean `rewind`?"),
    ],
)
def test_a_misspelt_member_is_warned_of_with_the_nearest_name(checked, members, warning):
    code, out, _ = checked(variant(**members), examples=1)
    assert (code, f"warning: the adapter's {warning}" in out) == (0, True)


@pytest.mark.parametrize(
    ("name", "member"),
    [
        ("count_messages", lambda self: 0),
        ("count_messages", lambda self, chat: {"user": 0}),
        ("clear_chat", lambda self: None),
        ("set_field", lambda self, chat, name, value: 1 / 0),
        ("chats_of", lambda self, owner: []),
        ("page_chats", lambda self, cursor, size: "a page"),
        ("import_chat", lambda self, dump, id: 1 / 0),
        ("dump_storage", lambda self: "a report for people"),
        ("destroy_storage", lambda self, really: 1 / 0),
        ("field_scopes", ["title"]),
        ("compound", 3),
        ("extensions", ["fts5"]),
    ],
)
def test_a_member_that_does_not_fit_its_name_is_an_error(name, member):
    with pytest.raises(CannotRun, match=name):
        search(variant(**{name: member}), examples=3)


def test_the_minimal_adapter_draws_no_warning():
    assert load_target(Chats).warnings == ()


@pytest.mark.parametrize(("name", "value"), [("chats", {}), ("purge", False), ("usage", 0)])
def test_a_value_is_not_taken_for_the_method_of_its_name(name, value):
    result = search(variant(**{name: value}), examples=3)
    assert (result.findings, result.warnings) == ([], [])
    assert not result.target.can(name)
