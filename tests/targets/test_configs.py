"""Each history has one config, its seed records that, and the shrinker tries the first."""

import json

import pytest

from sessionspec.model.lifecycle import Delete
from sessionspec.properties.errors import CannotRun
from sessionspec.properties.search.loading import load_target
from tests.toys import variant
from tests.triage import A, Sound, edit, say, searched, the_seed, triaged

PADDED = [A, say("a", " hello")]


class Configured(Sound):
    def __init__(self, folder, strips=False, late_write="refused", forks=True):
        super().__init__(folder)
        self.strips, self.policy = strips, {"late_write": late_write}
        if not forks:
            self.fork = None

    def append(self, chat, messages):
        if chat not in self.held and self.policy["late_write"] == "ignored":
            return
        tidy = str.strip if self.strips else str
        super().append(chat, [{**each, "text": tidy(each["text"])} for each in messages])


def configured(**configs):
    return variant(Configured, configs=configs)


SECOND_STRIPS = configured(plain={}, tidy={"strips": True})
BOTH_STRIP = configured(plain={"strips": True}, tidy={"strips": True})


def test_a_search_finds_a_bug_of_the_second_config_and_its_seed_replays_under_that(
    tmp_path, in_process, named
):
    assert {each.violation.config for each in searched(SECOND_STRIPS, save=tmp_path).new} == {
        "tidy"
    }
    path = the_seed(tmp_path)
    assert json.loads(path.read_text())["config"] == "tidy"
    assert in_process("replay", path, "--target", named(SECOND_STRIPS)).code == 1
    edit(path, lambda seed: seed.pop("config"))
    assert in_process("replay", path, "--target", named(SECOND_STRIPS)).code == 0


def test_a_bug_of_every_config_is_reported_under_the_first():
    [found] = triaged(BOTH_STRIP, PADDED, config="tidy").new
    assert found.violation.config == "plain"


def test_a_seed_of_the_first_config_excuses_its_bug_under_any(tmp_path):
    triaged(BOTH_STRIP, PADDED, save=tmp_path)
    assert triaged(BOTH_STRIP, PADDED, config="tidy", known=(tmp_path,)).exit_code == 0


def test_a_seed_that_needs_its_config_does_not_excuse_the_same_failure_under_another(tmp_path):
    triaged(SECOND_STRIPS, PADDED, config="tidy", save=tmp_path)
    assert triaged(SECOND_STRIPS, PADDED, config="tidy", known=(tmp_path,)).exit_code == 0
    assert triaged(BOTH_STRIP, PADDED, config="plain", known=(tmp_path,)).exit_code == 1


def test_each_config_is_judged_by_its_own_policy():
    adapter = configured(strict={}, lenient={"late_write": "ignored"})
    late = [A, Delete("a"), say("a", "late")]
    strict, lenient = (triaged(adapter, late, config=name) for name in adapter.configs)
    assert (strict.exit_code, lenient.exit_code) == (0, 0)
    assert "stale-handles-refused" in lenient.waived.keys() - strict.waived.keys()


def test_a_seed_whose_config_is_gone_cannot_be_run(tmp_path, in_process, named):
    triaged(named(SECOND_STRIPS), PADDED, config="tidy", save=tmp_path)
    renamed = named(configured(plain={}, neat={"strips": True}))
    code, out, _ = in_process("replay", the_seed(tmp_path), "--target", renamed)
    assert code == 2 and "no config 'tidy'" in out


@pytest.mark.parametrize(
    ("configs", "complaint"),
    [
        ({}, "must be a dict from a name to keyword arguments"),
        (["plain"], "must be a dict from a name to keyword arguments"),
        ({"plain": "strips"}, "must be a dict from a name to keyword arguments"),
        ({1: {}}, "must be a dict from a name to keyword arguments"),
        ({"plain": {}, "typo": {"stirps": True}}, "the config 'typo' raised TypeError.*stirps"),
        ({"plain": {}, "less": {"forks": False}}, r"must offer the same.*fork\(\)"),
    ],
)
def test_malformed_configs_are_an_error_that_names_the_cause(configs, complaint):
    with pytest.raises(CannotRun, match=complaint):
        load_target(variant(Configured, configs=configs))
