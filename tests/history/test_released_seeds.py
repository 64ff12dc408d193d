"""Seeds as each release wrote them. The files in `releases` are never saved afresh."""

import json
from pathlib import Path

import pytest

from sessionspec.properties.history import seeds
from sessionspec.properties.run.replay import replay
from sessionspec.properties.run.tally import Tally
from sessionspec.properties.search.known import load_known
from sessionspec.properties.search.loading import load_seed, load_target
from sessionspec.properties.targets.supervisor import Supervisor
from tests.toys import variant

RELEASES = Path(__file__).with_name("releases")


@pytest.fixture(scope="module")
def store():
    with Supervisor(load_target("store")) as supervisor:
        yield supervisor


def verdict(path, supervisor):
    return replay(load_seed(path, supervisor.target), supervisor, Tally()).verdict


@pytest.mark.parametrize("path", list(seeds.find([RELEASES])), ids=lambda path: path.stem)
def test_it_shows_its_failure_serves_as_known_and_is_fixed_on_the_store(path, store):
    assert json.loads(path.read_text())["format"] == 1
    with Supervisor(load_target(seeds.target_of(path))) as mutant:
        known = load_known(path, mutant)
    assert known.excuses(known.violation)
    assert verdict(path, store) == "fixed"


@pytest.mark.parametrize(
    ("exception", "expected"), [(KeyError, "still there"), (OSError, "fails in another way")]
)
def test_it_stands_only_for_the_exception_that_it_names(tmp_path, exception, expected):
    def delete(self, chat):
        raise exception(chat)

    seed = {"format": 1, "target": "mine:Chats", "invariant": "matches-model"}
    seed["subject"] = "delete raises KeyError"
    seed["operations"] = [{"op": "create", "chat": "a"}, {"op": "delete", "chat": "a"}]
    (path := tmp_path / "seed.json").write_text(json.dumps(seed))
    with Supervisor(load_target(variant(delete=delete))) as supervisor:
        assert verdict(path, supervisor) == expected
