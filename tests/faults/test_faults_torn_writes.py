"""Writes that happen in part, and text that goes where no fault reaches."""

import errno
import mmap
import os
import resource
from functools import partial

import pytest

from sessionspec.model.text import planted_word
from sessionspec.properties.faults.disk import Crash, DiskError

NEVER = 10**6
WORD = planted_word("torn").encode()
# Each adds its data to a file that holds "old", and is given a descriptor at the file's start.
WRITES = {
    "write": (0, lambda file, data: (os.lseek(file, 3, 0), os.write(file, data))[1]),
    "append": (os.O_APPEND, os.write),
    "writev": (os.O_APPEND, lambda file, data: os.writev(file, [data[:2], data[2:]])),
    "pwrite": (0, lambda file, data: os.pwrite(file, data, 3)),
    "pwrite, appending": (os.O_APPEND, lambda file, data: os.pwrite(file, data, 0)),
    "pwritev": (0, lambda file, data: os.pwritev(file, [data[:2], data[2:]], 3)),
}


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "log").write_bytes(b"old")
    return path


@pytest.mark.parametrize("way", WRITES)
def test_a_full_disk_takes_part_of_a_write_and_refuses_the_rest(in_child, log, way):
    flags, write = WRITES[way]

    def operation():
        file = os.open(log, os.O_WRONLY | flags)
        count = write(file, b"0123456789")
        with pytest.raises(OSError) as refusal:
            os.write(file, b"56789")
        return count, refusal.value.errno, resource.getrlimit(resource.RLIMIT_FSIZE)

    outcome, fault = in_child(operation, lambda: DiskError(log.parent, "full-disk", 1))
    assert outcome == (5, errno.ENOSPC, resource.getrlimit(resource.RLIMIT_FSIZE))
    assert (fault.struck, log.read_bytes()) == (True, b"old01234")


def test_a_short_write_moves_the_offset_and_stops_only_where_the_file_grows(in_child, log):
    def operation():
        file = os.open(log, os.O_WRONLY)
        return os.write(file, b"OLD0123"), os.lseek(file, 0, os.SEEK_CUR)

    outcome, _ = in_child(operation, lambda: DiskError(log.parent, "full-disk", 1))
    assert (outcome, log.read_bytes()) == ((5, 5), b"OLD01")


def test_a_write_that_needs_no_room_is_not_cut_short(in_child, log):
    overwrite = lambda: os.write(os.open(log, os.O_WRONLY), b"new")  # noqa: E731
    outcome, fault = in_child(overwrite, lambda: DiskError(log.parent, "full-disk", 1))
    assert (outcome, fault.struck, fault.points) == (3, False, 1)


@pytest.mark.parametrize("way", WRITES)
@pytest.mark.parametrize(("length", "kept"), [(4093, 4093), (4094, 4093), (10_000, 8189)])
def test_a_kill_tears_a_write_only_between_pages(in_child, log, way, length, kept):
    flags, write = WRITES[way]
    data = os.urandom(length)
    _, crash = in_child(
        lambda: write(os.open(log, os.O_WRONLY | flags), data), lambda: Crash(log.parent, "kill", 1)
    )
    crash.finish()
    crash.restore()
    assert (crash.struck, log.read_bytes()) == (kept < length, b"old" + data[:kept])


def through_mmap(folder):
    with (folder / "log").open("r+b") as file:
        file.truncate(100)
        mmap.mmap(file.fileno(), 100).write(WORD)


def elsewhere(folder, data=WORD):
    (folder.parent / "elsewhere").write_bytes(data)


def drafted_elsewhere(folder):
    elsewhere(folder)
    (folder.parent / "elsewhere").replace(folder / "log")


@pytest.mark.parametrize(
    ("operation", "reason"),
    [
        (through_mmap, "text reaches log with no write call"),
        (elsewhere, "outside its folder"),
        (partial(elsewhere, data=b"a line of its own log"), None),
        (drafted_elsewhere, None),
        (lambda folder: (folder / "log").write_bytes(WORD), None),
    ],
)
def test_a_crash_says_when_text_went_out_of_its_reach(in_child, tmp_path, operation, reason):
    (folder := tmp_path / "store").mkdir()
    (folder / "log").touch()
    _, crash = in_child(partial(operation, folder), lambda: Crash(folder, "kill", NEVER))
    crash.finish()
    assert reason in crash.unseen if reason else crash.unseen is None
