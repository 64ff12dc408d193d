"""The terminal, the page, JUnit and pytest tell the same story, and one that does not mislead."""

import re
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest

from sessionspec.properties.history.differences import contrast, diff
from sessionspec.properties.reports import text
from sessionspec.properties.reports.html import page
from sessionspec.properties.reports.junit import junit
from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.search import Options
from tests import toys
from tests.toys import Chats, InMemory, Remembers, search, variant


def tellings(result):
    body = page(result).partition("<body>")[2]
    return {
        "terminal": "\n".join(text.summary(result)),
        "page": unescape(re.sub("<[^>]*>", "", body)),
        "junit": "".join(ElementTree.fromstring(junit(result).encode()).itertext()),
        "pytest": text.for_pytest(result),
    }


def untold(result, facts):
    told = tellings(result)
    return [(where, fact) for where in told for fact in facts if fact not in told[where]]


def looks_up_a_missing_key(self, chat, messages):
    return {}["owner"]


@pytest.mark.parametrize(
    ("adapter", "facts"),
    [
        (variant(delete=toys.deadlocks), ["the call hung", "in deadlocks", "hung after 1 s"]),
        (variant(delete=toys.segfaults), ["killed by SIGSEGV", "ctypes.string_at(0)"]),
        (variant(append=looks_up_a_missing_key), ["KeyError", __file__, 'return {}["owner"]']),
        (Remembers, ["does not always reproduce", "of 10 replays", "a module global"]),
    ],
    ids=["hang", "crash", "exception", "flaky"],
)
def test_every_report_tells_a_failure(adapter, facts):
    result = search(adapter, examples=3, call_timeout=1)
    violation = result.findings[0].violation
    facts = [*facts, f"{violation.invariant} is broken", "a = create(", violation.seen]
    assert untold(result, facts) == []


def test_every_report_calls_a_known_failure_known(tmp_path):
    target = load_target(variant(read=toys.forgets_role))
    check(target, 0, 3, Options(save=tmp_path))
    result = check(target, 0, 3, Options(known=(tmp_path,)))
    assert re.search("^matches-model +known", "\n".join(text.summary(result)), re.M)
    assert 'class="status known"><a href="#failure-1">known<' in page(result)
    assert '<skipped message="known: read(a)' in junit(result)
    assert "<failure" not in junit(result) and 'class="status broken"' not in page(result)
    run = result.to_json()
    assert (run["invariants"]["matches-model"], run["verdicts"]["matches-model"]) == (
        "broken",
        "known",
    )


@pytest.fixture(scope="module")
def orphaned():
    """A store whose delete leaves the messages."""

    def delete(self, chat):
        self.db.execute("PRAGMA foreign_keys = OFF")
        Chats.delete(self, chat)
        self.db.execute("PRAGMA foreign_keys = ON")

    return search(variant(Chats, delete=delete), examples=10)


def test_one_bug_is_one_finding_with_its_consequences(orphaned):
    [finding] = orphaned.findings
    assert [op.name for op in finding.violation.trace] == ["create", "append", "delete"]
    told = tellings(orphaned)
    assert "no-inheritance is broken" in told.pop("junit")  # Each invariant has a case of its own.
    assert all("See also no-inheritance" in each for each in told.values())


def test_residue_is_named_by_table_column_and_row(orphaned):
    assert untold(orphaned, ["table messages, column chat, row 1 of 1"]) == []
    assert "None" not in orphaned.findings[0].violation.message


def test_what_is_broken_was_exercised(orphaned):
    broken = [name for name, status in orphaned.invariants.items() if status == "broken"]
    assert len(broken) >= 2
    assert all(orphaned.tally.exercised[name] for name in broken)


def test_a_transcript_is_shown_with_no_null():
    [finding] = search(variant(read=toys.forgets_role), examples=3).findings
    assert re.fullmatch(r'\[\w+: ".*"\]', finding.violation.expected)


def test_a_long_list_is_shown_where_it_differs():
    expected = [f"message {n}" for n in range(1000)]
    seen = [*expected[:700], "other", *expected[701:]]
    ours, theirs = contrast(expected, seen)
    assert ours.startswith('700 items, then ["message 700"')
    assert theirs.startswith('those, then ["other"')
    assert diff(expected, seen)[2:6] == [
        '  "message 699"',
        '- "message 700"',
        '+ "other"',
        '  "message 701"',
    ]


def test_what_does_not_apply_takes_one_line_and_a_waiver_is_shown(checked):
    out = checked(InMemory, "--report", "page.html").out
    for told in (out, Path("page.html").read_text()):
        assert told.count("not applicable") == 1
        assert "usage() for usage-sums-agree and usage-is-conserved" in told
        assert "a dead handle acted on its successor" in told
    assert re.search("^stale-handles-refused +waived", out, re.M)
