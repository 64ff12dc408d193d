"""A search reads less than a replay does, and must still name each failure as a replay would."""

import multiprocessing

from sessionspec.model.features.selection import Select
from sessionspec.model.lifecycle import Create
from sessionspec.model.transcript import Rewind
from sessionspec.properties.run.options import RunOptions
from sessionspec.properties.run.replay import play
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.targets.supervisor import Supervisor
from tests.triage import A, B, Sound, say


class Selects(Sound):
    def __init__(self, folder):
        super().__init__(folder)
        self.selected = {}

    def select(self, chat, value):
        self.selected[chat] = value

    def selection(self, chat):
        return self.selected.get(chat)

    def count_messages(self, chat):
        return len(self.held[chat])


def in_full_and_lightly(adapter, history):
    with Supervisor(load_target(adapter)) as supervisor:
        options = RunOptions(), RunOptions(looks_lightly=True)
        return [play(supervisor, history, each) for each in options]


def first_failure(run):
    return len(run.violations[0].trace), run.violations[0].signature


def test_a_light_look_leaves_out_old_chats_and_unused_features():
    history = [A, B, Create("c", look=True), say("c", "hello", look=True), say("c", "again")]
    full, light = (run.steps[3].observation for run in in_full_and_lightly(Selects, history))
    assert {read.chat for read in full.answers if read.method == "selection"} == {"a", "b", "c"}
    assert {(read.method, read.chat) for read in light.answers} == {
        ("read", "c"),
        ("count_messages", "c"),
        ("read", "b"),
    }


def test_it_sees_a_write_that_strays_to_a_neighbour():
    class SelectsForAll(Selects):
        def select(self, chat, value):
            self.selected = dict.fromkeys(self.held, value)

    history = [A, Create("b", look=True), Select("b", "notes", look=True), say("b", "hello")]
    full, light = in_full_and_lightly(SelectsForAll, history)
    assert first_failure(light) == first_failure(full)
    assert first_failure(light)[0] == 3


def test_it_sees_what_an_operation_does_to_another_feature_of_its_chat():
    class RewindDeselects(Selects):
        def rewind(self, chat, count):
            super().rewind(chat, count)
            self.selected.pop(chat, None)

    history = [A, Select("a", "notes", look=True), Rewind("a", 1, look=True), Select("a", "plans")]
    full, light = in_full_and_lightly(RewindDeselects, history)
    assert first_failure(light) == first_failure(full)


def test_a_feature_that_no_chat_has_used_is_still_read_at_the_end():
    class StartsSelected(Selects):
        def selection(self, chat):
            return self.selected.get(chat, "notes")

    _, light = in_full_and_lightly(StartsSelected, [A, B])
    assert {each.subject for each in light.violations} == {"selection"}


def test_once_an_answer_is_wrong_all_is_read_and_nothing_twice():
    wrong_answers = multiprocessing.RawValue("i")

    class Miscounts(Selects):
        def count_messages(self, chat):
            wrong_answers.value += bool(self.held[chat])
            return 0

    history = [A, Create("b", look=True), say("b", "odd", look=True), Select("b", "notes")]
    full, light = in_full_and_lightly(Miscounts, history)
    assert [*light.steps[2].observation.answers] == [*full.steps[2].observation.answers]
    assert first_failure(light) == first_failure(full)
    assert wrong_answers.value == 2  # One in each of the two runs.
