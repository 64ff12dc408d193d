"""The cases by rule: that they are all there, in a fair order, and counted as they are played."""

from collections import Counter
from itertools import islice, product
from random import Random

import pytest
from attrs import evolve

from sessionspec.properties.features import strategies
from sessionspec.properties.machines.cases import cases_of, in_fair_order, packed
from sessionspec.properties.machines.schedule import Schedule
from sessionspec.properties.reports import text
from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.playing import play_plan
from sessionspec.properties.search.triage import Terms
from sessionspec.properties.targets.supervisor import Supervisor
from tests.triage import Sound, Strips

STORE = load_target("store")
CASES = cases_of(STORE)


def about(group):
    return {each.about for each in CASES if each.group == group}


def test_each_rule_has_a_case_for_each_combination():
    writes = "append", "grant", "checkpoint", "record_usage", "set_field"
    assert {*product(writes, ["delete", "reset", "delete_owner"])} <= about("endings")
    assert {*product(writes, ["restart"])} <= about("restarts")
    assert {*product([*writes, "rewind", "fork", "reopen"], repeat=2)} <= about("pairs")
    assert {*product(["crash", "io_error"], [*writes, "delete"])} <= about("faults")
    assert {("crash", "reopen"), ("io_error", "reopen")} <= about("first opens")
    assert about("first races") == {("race",)}
    assert {*product(["race"], writes, [*writes, "delete"])} <= about("races")


def test_any_prefix_has_each_group_and_soon_each_operation():
    packs = list(packed(CASES, STORE, Random(0)))
    groups = {each.group for each in CASES}
    assert {pack[0].source for pack in packs[: len(groups)]} == groups
    pairs = in_fair_order([each for each in CASES if each.group == "pairs"], STORE, Random(0))
    first_tenth = {name for each in pairs[: len(pairs) // 10] for name in each.about}
    assert first_tenth == {name for each in pairs for name in each.about}


def test_each_case_is_in_one_history_and_a_store_that_is_slow_to_open_has_fewer():
    cheap, dear = (
        list(packed(CASES, evolve(STORE, seconds_to_open_again=seconds), Random(0)))
        for seconds in (0, 1)
    )
    for packs in (cheap, dear):
        titles = Counter((each.source, each.title) for pack in packs for each in pack if each.title)
        assert (len(titles), max(titles.values())) == (len(CASES), 1)
    assert len(dear) < 0.7 * len(cheap)


def inputs_of(adapter):
    target = load_target(adapter)
    schedule = Schedule(target, 0)
    count = sum(pack[0].source == "inputs" for pack in packed(schedule.cases, target, Random(0)))
    plans = islice((each for each in schedule.everything() if each.source == "inputs"), count)
    with Supervisor(target) as supervisor:
        reports = [play_plan(supervisor, Terms(), each) for each in plans]
    played = {case for report in reports for case in +report.tally.cases}
    return played, [each for report in reports for each in report.failures], schedule


def test_each_class_of_text_is_sent(tmp_path):
    class Logged(Sound):
        def append(self, chat, messages):
            with (tmp_path / "said").open("a", newline="") as log:
                log.writelines(each["text"] for each in messages)
            super().append(chat, messages)

    assert inputs_of(Logged)[1] == []
    said = (tmp_path / "said").read_bytes().decode()
    assert [each for each in strategies.PITFALLS if each not in said] == []


def test_the_cases_behind_a_failure_go_on_in_a_fresh_store():
    played, failures, schedule = inputs_of(Strips)
    assert failures
    assert len(played) == sum(each.group == "inputs" for each in schedule.cases)


@pytest.mark.parametrize(("examples", "is_whole"), [(2, False), (40, True)])
def test_the_result_says_how_much_was_covered(examples, is_whole):
    result = check(load_target(Sound), seed=0, examples=examples)
    pairs = result.to_json()["cases"]["pairs"]
    assert (pairs["played"] == pairs["of"]) == is_whole
    assert f"pairs {pairs['played']} of {pairs['of']}" in "\n".join(text.summary(result))
