"""The HTML page in a real browser, and JUnit XML."""

import json
import os
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest
from attrs import evolve

from sessionspec.model.builtin.older_build import OldWrite
from sessionspec.model.faults import IoError
from sessionspec.model.features.search import Search
from sessionspec.model.features.selection import Select
from sessionspec.model.lifecycle import Create, Delete, Reopen
from sessionspec.model.races import Race
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append
from sessionspec.properties.history.signature import Signature
from sessionspec.properties.history.violation import Named
from sessionspec.properties.invariants import INVARIANTS
from sessionspec.properties.reports.html import page
from sessionspec.properties.reports.junit import junit
from sessionspec.properties.search.findings import Counterexample
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.results import Result
from tests.toys import play

MUTANT = "mutant:reuse-newest-id"
CAN = load_target(MUTANT).capabilities
NASTY = "<img src=x></code>&amp;]]>\0\ud800\uffff\u202e{{ 1 }}"
SPELLED = r"<img src=x></code>&amp;]]>\x00\ud800\uffff\u202e{{ 1 }}"
HISTORY = (
    Create("a"),
    Race(((Select("a", "x"),), (Search("word"),))),
    OldWrite(Append("a", (Message("<img src=x>"),))),
    Reopen(),
    IoError(Delete("a"), "full-disk", 999) if "disk-errors" in CAN else Delete("a"),
    Append("a", (Message("late"),)),
    Create("b", owner="bruno"),
)
# Frames each page at its width, and writes down what the browser made of it.
PROBE = """<!doctype html><meta charset="utf-8"><pre></pre><script>
const pages = PAGES, seen = {};
for (const [name, [width, srcdoc]] of Object.entries(pages)) {
  const frame = Object.assign(document.createElement("iframe"), {name, width, srcdoc});
  document.documentElement.append(frame);
}
onload = () => {
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
    const boxes = selector => all(selector).map(each => {
      const {left, right} = each.getBoundingClientRect();
      return {span: [Math.round(left), Math.round(right)], text: each.innerText};
    });
    seen[frame.name] = {
      text: page.body.innerText, tags: all("*").map(each => each.localName),
      links: all("[href], [src]").map(each => each.getAttribute("href")),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      heads: boxes(".head"), steps: boxes(".step"), shared: boxes(".head .shared"),
      racers: boxes(".racers div"), dots: boxes(".dot"),
      hidden: all(".scroll").map(each => each.scrollWidth - each.clientWidth),
      lives: all("li").map(row => row.querySelectorAll(".life").length),
    };
  }
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>"""


def shrunk(violation, path=None):
    return Counterexample(violation, reproduced=(2, 2), path=path)


@pytest.fixture(scope="module")
def failing():
    target = load_target(MUTANT)
    found = shrunk(play(MUTANT, HISTORY, "wal")[0], Path("my seeds/one.json"))
    result = Result(
        target, 7, counterexamples=[found], coverage={"pkg/a.py": (1, 4), "b.py": (2, 2)}
    )
    result.tally.exercised["no-inheritance"] = 12_345
    result.tally.situations["an id came back"] = 4321
    return result


@pytest.fixture(scope="module")
def hostile(failing):
    trace = Create(NASTY), Append(NASTY, (Message(NASTY),))
    details = dict.fromkeys(("question", "expected"), NASTY)
    details["signature"] = Signature(failing.findings[0].violation.invariant, NASTY, NASTY)
    history = {"trace": trace, "notes": (), "alive": (), "chats": (Named(NASTY, NASTY, NASTY),)}
    history |= {"stack": (NASTY,), "diff": (NASTY,)}
    violation = evolve(failing.findings[0].violation, seen="w" * 100_000, **details, **history)
    return Result(
        evolve(failing.target, name=NASTY),
        1,
        counterexamples=[shrunk(violation, Path(NASTY))],
        problems=[NASTY],
        warnings=[NASTY],
        coverage={NASTY: (0, 0)},
    )


@pytest.fixture(scope="module")
def incomplete(failing):
    return Result(
        evolve(failing.target, name="exec:node store.js", capabilities=frozenset()),
        1,
        counterexamples=[evolve(failing.counterexamples[0], known=True)],
        fixed=[Path("gone.json")],
        problems=["a worker died"],
    )


@pytest.fixture(scope="module")
def browser(failing, hostile, incomplete, tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no chromium on PATH")
    crowd = Race(tuple(tuple(Create(f"c{i}-{j}") for j in range(20)) for i in range(8)))
    crowded = evolve(failing.findings[0].violation, trace=(crowd,), notes=(), alive=(), chats=())
    births = tuple(Create(name) for name in "abcdefghi")
    nine = evolve(crowded, trace=births)
    pages = {
        "nine": (1200, page(evolve(failing, counterexamples=[shrunk(nine)]))),
        "desk": (1000, page(failing)),
        "phone": (360, page(failing)),
        "hostile": (360, page(hostile)),
        "incomplete": (360, page(incomplete)),
        "crowded": (360, page(evolve(failing, counterexamples=[shrunk(crowded)]))),
    }
    folder = tmp_path_factory.mktemp("browser")
    probe = PROBE.replace("PAGES", json.dumps(pages, ensure_ascii=False).replace("<", r"\u003c"))
    (folder / "probe.html").write_text(probe, encoding="utf-8")
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
        --disable-background-networking --disable-component-update"""
    command = [chromium, *flags.split(), f"--user-data-dir={folder / 'profile'}"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command.append((folder / "probe.html").as_uri())
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    written = re.search("<pre>(.+?)</pre>", done.stdout)
    assert written, done.stderr
    return json.loads(unescape(written[1]))


def test_each_step_lies_in_the_lane_of_its_chat(browser):
    a, b = (head["span"] for head in browser["desk"]["heads"])
    both = [a[0], b[1]]
    assert [step["span"] for step in browser["desk"]["steps"]] == [a, both, a, both, a, a, b]
    assert browser["desk"]["lives"] == [1, 1, 1, 1, 1, 0, 1]
    assert "refused" in browser["desk"]["steps"][5]["text"]
    first, second = browser["desk"]["racers"]
    assert first["span"][1] < second["span"][0]


def test_a_reused_id_is_marked(browser):
    first, second = browser["desk"]["shared"]
    assert first["text"] == second["text"]
    assert f"b gets {first['text']} reused from a" in browser["desk"]["steps"][-1]["text"]


def test_a_lane_names_its_owner(browser):
    a, b = (head["text"] for head in browser["desk"]["heads"])
    assert ("of " in a, b.endswith("of bruno")) == (False, True)


def test_the_page_tells_the_whole_result(browser, failing):
    violation = failing.findings[0].violation
    facts = ["1 violation", "12,345", "4,321", "1 of 4\t25%", "3 of 6\t50%"]
    facts += [name for name, status in failing.invariants.items() if status != "not-applicable"]
    facts += [violation.expected, violation.seen, "sessionspec replay 'my seeds/one.json'"]
    assert [fact for fact in facts if fact not in browser["desk"]["text"]] == []


def test_the_page_says_what_a_run_left_out(browser):
    facts = ["No new violation, but the run is incomplete", "a worker died", "(known)", "gone.json"]
    facts += ["not applicable. To check more, add", "the store runs in another process"]
    assert [fact for fact in facts if fact not in browser["incomplete"]["text"]] == []


def test_text_stays_text(browser):
    assert f"expected\n{SPELLED}\nseen\n{'w' * 100_000}" in browser["hostile"]["text"]
    assert 'append(a, "<img src=x>")' in browser["desk"]["text"]
    for seen in browser.values():
        assert not {"img", "script", "link"} & {*seen["tags"]}
        assert all(link.startswith("#") for link in seen["links"])


def test_no_page_is_wider_than_its_window(browser):
    assert {name: seen["overflow"] for name, seen in browser.items()} == dict.fromkeys(browser, 0)


def test_nine_chats_fit_and_what_went_wrong_comes_first(browser):
    seen = browser["nine"]
    assert seen["hidden"] == [0]
    assert all(right - left > 400 for left, right in (step["span"] for step in seen["steps"]))
    for head, dot in zip(seen["heads"], seen["dots"], strict=True):
        assert head["span"][0] < dot["span"][0] < dot["span"][1] < head["span"][1]
    assert seen["text"].index("expected") < seen["text"].index("a = create()")


def test_a_crowd_has_a_lane_per_racer_and_not_per_chat(browser):
    assert (len(browser["crowded"]["racers"]), browser["crowded"]["heads"]) == (8, [])


def suite_of(result):
    return ElementTree.fromstring(junit(result).encode()).find("testsuite")


def test_junit_has_a_case_per_invariant(failing):
    suite = suite_of(failing)
    cases = {case.get("name"): case for case in suite.iter("testcase")}
    assert [*cases] == [*INVARIANTS]
    assert len(cases["no-inheritance"]) == 0
    assert "unexercised" in cases["matches-model"].find("skipped").get("message")
    history = cases[failing.findings[0].violation.invariant].find("failure").text
    assert "a = create()" in history and "sessionspec replay" in history
    totals = [int(suite.get(total)) for total in ("tests", "failures", "errors", "skipped")]
    assert totals == [len(cases), 1, 0, len(cases) - 2]


def test_junit_skips_the_known_and_has_an_error_per_problem(incomplete):
    suite = suite_of(incomplete)
    assert (suite.get("failures"), suite.get("errors")) == ("0", "1")
    reasons = [skipped.get("message") for skipped in suite.iter("skipped")]
    assert "not applicable: needs purge()" in reasons
    assert sum(reason.startswith("known: ") for reason in reasons) == 1


def test_junit_is_well_formed_whatever_the_text(hostile):
    suite = suite_of(hostile)
    assert suite.find(".//error").get("message") == SPELLED
    assert SPELLED in suite.find(".//failure").text
