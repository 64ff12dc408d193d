"""Time that a user can plan on. The clock here counts the store's calls, so nothing is timed."""

import multiprocessing
import re
import time

import pytest

from sessionspec.properties.reports import text
from sessionspec.properties.search import check as checks
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.search import Options
from tests.triage import DropsReplies, RewindsTooFar, Sound, Strips, with_bugs


@pytest.fixture
def slow(monkeypatch):
    """Gives the target of an adapter whose every append takes so many seconds of a false clock."""
    skipped, real = multiprocessing.RawValue("d"), time.monotonic

    def target(adapter, seconds):
        class Slow(adapter):
            def append(self, chat, messages):
                skipped.value += seconds
                super().append(chat, messages)

        loaded = load_target(Slow, call_timeout=10**6)
        monkeypatch.setattr(time, "monotonic", lambda: real() + skipped.value)
        return loaded

    return target


def test_shrinking_ends_within_the_time(slow):
    target = slow(with_bugs(Strips, DropsReplies, RewindsTooFar), 5)
    result = checks.check(target, 0, options=Options(seconds=1000))
    assert result.new and 900 <= result.seconds <= 1000 + 4 * 5  # A replay is not cut short here.


def test_a_default_check_of_a_slow_store_ends_with_fewer_examples(slow):
    result = checks.check(slow(Sound, 0.15), 0)
    assert result.exit_code == 0
    assert result.tally.examples == checks.LEAST_EXAMPLES and result.seconds < checks.SECONDS


def test_a_default_check_that_has_failed_already_ends_sooner(slow):
    result = checks.check(slow(Strips, 0.15), 0)
    assert result.exit_code == 1
    assert checks.LEAST_EXAMPLES // 2 <= result.tally.examples < checks.LEAST_EXAMPLES


def test_a_store_that_only_imports_much_at_first_is_not_taken_as_slow_to_open(monkeypatch):
    skipped, real = multiprocessing.RawValue("d"), time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() + skipped.value)

    class SlowAtFirst(Sound):
        def create(self, id):
            skipped.value = max(skipped.value, 5)
            return super().create(id)

    class SlowEachTime(Sound):
        def create(self, id):
            skipped.value += 5
            return super().create(id)

    assert not load_target(SlowAtFirst).is_slow_to_open
    assert load_target(SlowEachTime).is_slow_to_open


def test_the_last_line_says_if_the_time_ended_with_most_cases_unplayed(slow):
    result = checks.check(slow(Sound, 1), 0, options=Options(seconds=120))
    assert re.search(r"but the time ended after \d+ of \d+ cases$", [*text.summary(result)][-1])


def test_a_default_check_ends_even_within_the_opening_pass(slow):
    result = checks.check(slow(Sound, 50), 0)
    assert result.exit_code == 2 and result.seconds <= checks.SECONDS + 50
    assert "give it more with --time" in result.problems[0]


def test_exitfirst_stops_at_one_finding_and_each_is_announced_as_it_is_found(checked):
    adapter = with_bugs(Strips, DropsReplies, RewindsTooFar)
    whole, first = checked(adapter, "--json"), checked(adapter, "--json", "-x")
    assert (first.code, len(first.json["violations"])) == (1, 1)
    assert len(whole.json["violations"]) > 1 and first.json["steps"] < whole.json["steps"]
    for done in (whole, first):
        signatures = sum(1 + len(each["consequences"]) for each in done.json["violations"])
        assert done.errors.count("found: matches-model: ") == signatures
