"""What a store prints stays off the terminal, and comes with the finding that it belongs to."""

import os
import sys

import pytest

from sessionspec.model.lifecycle import Create, Delete
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append
from sessionspec.properties.errors import CannotRun
from sessionspec.properties.targets import output
from tests import toys


class Chatty(toys.InMemory):
    def create(self, id):
        print("creating")
        return super().create(id)

    def append(self, chat, messages):
        os.write(2, f"appending {len(messages)}\n".encode())
        super().append(chat, messages)

    def delete(self, chat):
        print("\x1b[31mcannot delete", file=sys.stderr)
        raise RuntimeError


def test_a_finding_has_the_log_of_its_own_history_and_the_terminal_has_none(capfd):
    assert toys.first_violation(Chatty).log == ("creating", "\x1b[31mcannot delete")
    assert capfd.readouterr() == ("", "")


def test_the_log_is_in_the_text_the_json_and_the_page(checked, tmp_path):
    outcome = checked(Chatty, "--report", tmp_path / "page.html", examples=1)
    assert "  | creating\n  | \\x1b[31mcannot delete\n" in outcome.out
    assert "\\x1b[31mcannot delete" in (tmp_path / "page.html").read_text()
    assert checked(Chatty, "--json", examples=1).json["violations"][0]["log"][0] == "creating"


def test_only_the_end_of_a_long_log_is_kept():
    history = [Create("a"), *[Append("a", (Message("hello"),))] * 30, Delete("a")]
    [violation] = toys.play(Chatty, history)
    assert violation.log == (*["appending 1"] * 19, "\x1b[31mcannot delete")


def test_the_log_outlives_the_stores_process():
    dies = toys.variant(Chatty, delete=toys.exits)
    assert toys.play(dies, [Create("a"), Delete("a")])[0].log == ("creating",)


def test_a_flood_takes_no_more_room_than_its_end(tmp_path):
    flood = output.Output(tmp_path)
    os.write(flood._file.fileno(), b"x" * output.MAX_SIZE + b"the end")
    flood.trim()
    assert os.fstat(flood._file.fileno()).st_size == 0
    flood.close()
    assert flood.take() == "the end".rjust(output.KEPT, "x")


def test_a_store_that_cannot_open_is_quoted():
    def fails(self, folder):
        print("no licence key")
        raise OSError

    with pytest.raises(CannotRun, match="it last printed: no licence key"):
        toys.search(toys.variant(__init__=fails))


def test_debugging_leaves_it_on_the_terminal(capfd, monkeypatch):
    monkeypatch.setenv("SESSIONSPEC_DEBUG", "1")
    toys.play(Chatty, [Create("a")])
    assert "creating" in capfd.readouterr().err
