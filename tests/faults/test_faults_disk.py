import errno
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from sessionspec.properties.faults import images
from sessionspec.properties.faults.disk import Crash, DiskError

NEVER = 10**6


def crash_of(folder, kind, at):
    return Crash(folder, kind, at, synced=images.SyncedState(folder))


def connect(folder, journal, synchronous):
    connection = sqlite3.connect(folder / "db", isolation_level=None)
    connection.execute(f"PRAGMA journal_mode={journal}")
    connection.execute(f"PRAGMA synchronous={synchronous}")
    connection.execute("CREATE TABLE t (text)")
    connection.execute("INSERT INTO t VALUES ('old')")
    return connection


def insert(connection):
    connection.execute("INSERT INTO t VALUES (?), (?)", ["a" * 9000, "b"])


def rows(folder):
    with closing(sqlite3.connect(folder / "db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return connection.execute("SELECT count(*) FROM t").fetchone()[0]


def sync(path):
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def write_old(folder):
    (folder / "chat").write_text("old")
    return folder


def read_chat(folder):
    return (folder / "chat").read_text()


def replace(folder, sync_file=True, sync_folder=True):
    (folder / "temp").write_text("new")
    if sync_file:
        sync(folder / "temp")
    (folder / "temp").replace(folder / "chat")
    if sync_folder:
        sync(folder)


@pytest.fixture
def crashes(in_child, tmp_path):
    """What `read` finds after a crash at each point, and lastly after the operation."""

    def run(kind, prepare, operation, read):
        found, points = [], set()
        for at in count():
            folder = tmp_path / str(at)
            folder.mkdir()
            fault = partial(crash_of, folder, kind, at)
            outcome, crash = in_child(operation, fault, prepare=partial(prepare, folder))
            assert not isinstance(outcome, Exception)
            crash.finish()
            crash.restore()
            found.append(read(folder))
            points.add(crash.points)
            if not crash.struck:
                break
        assert points == {at}
        return found

    return run


@pytest.fixture
def after_power_loss(in_child, tmp_path):
    def run(operation):
        outcome, crash = in_child(operation, lambda: crash_of(tmp_path, "power-loss", NEVER))
        assert not isinstance(outcome, Exception)
        crash.finish()
        return {str(path): entry.content for path, entry in crash.image.items()}

    return run


@pytest.mark.parametrize(
    ("kind", "journal", "synchronous", "finally_has"),
    [
        ("kill", "DELETE", "OFF", 3),
        ("kill", "TRUNCATE", "OFF", 3),
        ("kill", "PERSIST", "OFF", 3),
        ("kill", "WAL", "OFF", 3),
        ("power-loss", "DELETE", "EXTRA", 3),
        ("power-loss", "TRUNCATE", "FULL", 3),
        ("power-loss", "PERSIST", "FULL", 3),
        ("power-loss", "WAL", "FULL", 3),
        ("power-loss", "WAL", "NORMAL", 1),
        ("power-loss", "DELETE", "FULL", 1),
    ],
)
def test_sqlite_keeps_what_it_promises(crashes, kind, journal, synchronous, finally_has):
    found = crashes(kind, partial(connect, journal=journal, synchronous=synchronous), insert, rows)
    assert set(found) <= {1, 3}
    assert found == sorted(found)
    assert (found[0], found[-1]) == (1, finally_has)


@pytest.mark.parametrize(
    ("journal", "synchronous"), [("DELETE", "EXTRA"), ("TRUNCATE", "FULL"), ("WAL", "FULL")]
)
def test_a_new_database_survives_a_power_loss(in_child, tmp_path, journal, synchronous):
    _, crash = in_child(
        lambda: connect(tmp_path, journal, synchronous).close(),
        lambda: crash_of(tmp_path, "power-loss", NEVER),
    )
    crash.finish()
    crash.restore()
    assert rows(tmp_path) == 1


@pytest.mark.parametrize("journal", ["DELETE", "TRUNCATE", "WAL"])
@pytest.mark.parametrize("kind", ["full-disk", "failed-write", "failed-sync"])
def test_sqlite_reports_an_error_and_stays_whole(in_child, tmp_path, kind, journal):
    refusals = 0
    for at in count():
        folder = tmp_path / str(at)
        folder.mkdir()
        prepare = partial(connect, folder, journal, "FULL")
        outcome, fault = in_child(insert, partial(DiskError, folder, kind, at), prepare=prepare)
        assert rows(folder) in ((1, 3) if outcome else (3,))
        refusals += isinstance(outcome, sqlite3.OperationalError)
        if not fault.struck:
            break
    assert refusals
    assert outcome is None


def test_a_kill_empties_a_file_that_is_rewritten_in_place(crashes):
    found = crashes("kill", write_old, lambda f: (f / "chat").write_text("new"), read_chat)
    assert found == ["old", "", "new"]


@pytest.mark.parametrize(
    ("kind", "operation", "expected"),
    [
        ("kill", replace, ["old"] * 4 + ["new"] * 2),
        ("power-loss", replace, ["old"] * 5 + ["new"]),
        ("power-loss", partial(replace, sync_file=False), ["old"] * 4 + [""]),
        ("power-loss", partial(replace, sync_folder=False), ["old"] * 5),
    ],
)
def test_replacing_a_file_needs_both_syncs(crashes, kind, operation, expected):
    assert crashes(kind, write_old, operation, read_chat) == expected


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_node_is_crashed_and_failed(crashes, in_child, tmp_path):
    def operation(folder):
        script = "fs.promises.writeFile('chat', 'new').catch(error => console.log(error.code))"
        return subprocess.check_output(["node", "-e", script], cwd=folder, text=True)

    assert crashes("kill", write_old, operation, read_chat) == ["old", "", "new"]
    write_old(tmp_path)
    outcome, _ = in_child(lambda: operation(tmp_path), lambda: DiskError(tmp_path, "full-disk", 0))
    assert (outcome, read_chat(tmp_path)) == ("ENOSPC\n", "")


def test_a_new_file_is_not_taken_for_one_that_was_removed(after_power_loss, tmp_path):
    def operation():
        (tmp_path / "chat").unlink()
        (tmp_path / "other").write_text("new")
        sync(tmp_path / "other")

    write_old(tmp_path)
    assert after_power_loss(operation) == {"chat": b"old"}


def test_a_new_folder_needs_its_parent_synced(after_power_loss, tmp_path):
    def operation():
        for name in ("kept", "lost"):
            sync(tmp_path)
            (tmp_path / name).mkdir()
            replace(tmp_path / name)

    assert after_power_loss(operation) == {"kept": b"", "kept/chat": b"new"}


@pytest.mark.parametrize("flag", [os.O_SYNC, os.O_DSYNC])
def test_synchronous_writes_survive_and_later_ones_do_not(after_power_loss, tmp_path, flag):
    def operation():
        for name in ("a", "b"):
            os.write(os.open(tmp_path / name, os.O_WRONLY | flag), b"kept")
        os.write(os.open(tmp_path / "b", os.O_WRONLY | os.O_APPEND), b"lost")

    (tmp_path / "a").touch()
    (tmp_path / "b").touch()
    assert after_power_loss(operation) == {"a": b"kept", "b": b"kept"}


def test_points_thin_out_in_a_run_of_writes_and_skip_what_changes_nothing(in_child, tmp_path):
    folder = tmp_path / "store"

    def operation():
        folder.mkdir(exist_ok=True)
        (folder / "absent").unlink(missing_ok=True)
        (folder / "db-shm").write_text("x")
        (tmp_path / "store-next-door").write_text("x")
        with (folder / "log").open("wb", buffering=0) as file:
            for _ in range(20):
                file.write(b"x")

    folder.mkdir()
    _, crash = in_child(operation, lambda: Crash(folder, "kill", 4))
    crash.restore()
    assert crash.points == 1 + 5
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"log": "x" * 7}


def test_beside_counts_only_other_files_but_a_full_disk_is_full_for_all(in_child, tmp_path):
    def operation(connection):
        insert(connection)
        with pytest.raises(OSError, match="No space"):
            os.write(os.open(tmp_path / "blob", os.O_WRONLY | os.O_CREAT), b"x")
        insert(connection)

    outcome, fault = in_child(
        operation,
        lambda: DiskError(tmp_path, "full-disk", 1, beside=tmp_path / "db"),
        prepare=lambda: connect(tmp_path, "DELETE", "EXTRA"),
    )
    assert isinstance(outcome, sqlite3.OperationalError)
    assert (fault.points, rows(tmp_path)) == (2, 3)


@pytest.mark.parametrize(
    ("kind", "at", "expected"),
    [
        ("full-disk", 0, [errno.ENOSPC, errno.ENOSPC]),
        ("full-disk", 2, [errno.ENOSPC, errno.ENOSPC]),
        ("full-disk", 3, [None, errno.ENOSPC]),
        ("failed-write", 2, [errno.EIO, None]),
        ("failed-write", 4, [None, errno.EIO]),
        ("failed-sync", 0, [errno.EIO, None]),
        ("failed-sync", 5, [None, errno.EIO]),
        ("failed-sync", 10, [None, None]),
    ],
)
def test_which_of_two_saves_an_error_fails(in_child, tmp_path, kind, at, expected):
    def save():
        try:
            return replace(tmp_path)
        except OSError as error:
            return error.errno

    outcome, fault = in_child(lambda: [save(), save()], lambda: DiskError(tmp_path, kind, at))
    assert (outcome, fault.struck) == (expected, any(expected))


def test_an_image_restores_modes_links_and_times(tmp_path):
    (tmp_path / "d").mkdir(mode=0o700)
    file = write_old(tmp_path / "d") / "chat"
    file.chmod(0o400)
    os.utime(file, ns=(5, 5))
    (tmp_path / "hard").hardlink_to(file)
    (tmp_path / "soft").symlink_to("d")
    image = images.photograph(tmp_path)
    (tmp_path / "later").touch()
    assert images.photograph(tmp_path) != image
    images.restore(tmp_path, image)
    assert images.photograph(tmp_path) == image
    assert (file.stat().st_mode & 0o777, file.stat().st_mtime_ns) == (0o400, 5)
    assert (tmp_path / "hard").samefile(file)
    assert (tmp_path / "soft").readlink() == Path("d")


@pytest.mark.parametrize("fault", [Crash, DiskError])
def test_an_unknown_kind_is_refused(tmp_path, fault):
    with pytest.raises(ValueError, match="not 'flood'"):
        fault(tmp_path, "flood", 0)
