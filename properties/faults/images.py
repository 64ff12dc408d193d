"""Images of a folder: as it is now, and as a power loss would leave it.

An image maps relative paths to files, folders and symlinks. Two are equal if their names, modes
and contents are; times and hard links are restored but not compared. SQLite's `-shm` files are
left out, since they are memory that it rebuilds, and so are sockets, pipes and devices.
"""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import attrs

from .calls import Syscall, Write

Inode = tuple[int, int]  # A device, and a number on it.
MAX_HELD = 400  # Open files. Before there are more, the kernel is taken to have written all back.


@attrs.frozen
class Entry:
    mode: int
    content: bytes  # A file's bytes, or a symlink's target.
    modified: int = attrs.field(eq=False)
    inode: Inode = attrs.field(eq=False)


Image = dict[Path, Entry]


def photograph(folder: Path) -> Image:
    return {path.relative_to(folder): entry for path, entry in _walk(folder)}


def with_part_written(image: Image, write: Write, count: int) -> Image:
    """The image, once the first `count` bytes of a write have reached their file."""

    def written(entry: Entry) -> Entry:
        before = entry.content[: write.offset].ljust(write.offset, b"\0")
        after = entry.content[write.offset + count :]
        return attrs.evolve(entry, content=before + write.data[:count] + after)

    inode = inode_of(write.status)
    return {path: written(each) if each.inode == inode else each for path, each in image.items()}


def restore(folder: Path, image: Image) -> None:
    """Make the folder hold the image and nothing else."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in list(folder.iterdir()):
        if stat.S_ISDIR(path.lstat().st_mode):
            shutil.rmtree(path)
        else:
            path.unlink()
    entries = [(folder / name, image[name]) for name in sorted(image)]
    written: dict[Inode, Path] = {}
    for path, entry in entries:
        if stat.S_ISDIR(entry.mode):
            path.mkdir()
        elif stat.S_ISLNK(entry.mode):
            path.symlink_to(os.fsdecode(entry.content))
        elif entry.inode in written:
            path.hardlink_to(written[entry.inode])
        else:
            path.write_bytes(entry.content)
            written[entry.inode] = path
    for path, entry in reversed(entries):
        os.utime(path, ns=(entry.modified, entry.modified), follow_symlinks=False)
        if not stat.S_ISLNK(entry.mode):
            path.chmod(stat.S_IMODE(entry.mode))


class SyncedState:
    """Files as last synced, under the names that their folders had when last synced.

    All that exists at first counts as synced. Where a call's reach is not tracked, it errs towards
    keeping data: a write under O_SYNC syncs its whole file; sync, syncfs and msync sync everything.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._root = inode_of(folder.stat())
        self._files: dict[Inode, Entry] = {}
        self._listings: dict[Inode, dict[str, Entry]] = {}
        self._written_through: set[Inode] = set()
        self._held: dict[Inode, int] = {}
        self._may_write_through = False
        self._sync_everything()

    def settle(self) -> None:
        """Count all that is in the folder as synced, as after a change that was not observed."""
        self.close()
        self._files.clear()
        self._listings.clear()
        self._sync_everything()

    def observe(self, call: Syscall) -> None:
        """Take note of a call that is about to go ahead."""
        self._may_write_through |= call.asks_for_synchronous_writes
        if call.signature.kind in ("open", "write", "truncate") and not self._may_write_through:
            return  # These are most calls, and only a later sync can make them last.
        if call.kind not in ("sync", "write", "truncate", "remove", "rename"):
            return
        if len(self._held) > MAX_HELD:
            self.close()
            self._sync_everything()
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError, ProcessLookupError):
            if call.kind == "sync" and call.signature.descriptor is None:
                self._sync_everything()
            elif call.file is None:
                return
            elif call.kind in ("remove", "rename"):
                self._hold(call.file, os.O_NOFOLLOW)
            elif (inode := inode_of(call.file.stat()))[0] != self._root[0]:
                return  # What is on another device cannot be renamed into the folder.
            elif call.kind == "sync":
                self._sync(self._hold(call.file))
            elif call.kind == "write" and call.is_synchronous:
                self._written_through.add(self._hold(call.file))  # Read later, once it is written.
            elif inode in self._written_through:
                self._written_through.remove(inode)
                self._sync(inode)

    def image(self) -> Image:
        for inode in self._written_through:
            self._sync(inode)
        return dict(self._survivors(Path(), (self._root,)))

    def close(self) -> None:
        self._written_through.clear()
        while self._held:
            os.close(self._held.popitem()[1])

    __del__ = close

    def _hold(self, path: Path, flags: int = 0) -> Inode:
        """Keep a file open, so that no new file is given its inode and taken for it."""
        descriptor = os.open(path, os.O_PATH | flags)
        inode = inode_of(os.fstat(descriptor))
        if self._held.setdefault(inode, descriptor) != descriptor:
            os.close(descriptor)
        return inode

    def _sync(self, inode: Inode) -> None:
        path = Path(f"/proc/self/fd/{self._held[inode]}")
        if path.is_dir():
            self._listings[inode] = _listing(path, read=False)
        elif path.is_file():
            self._files[inode] = _entry(path.stat(), path.read_bytes())

    def _sync_everything(self) -> None:
        inodes = {self._folder: self._root}
        self._listings[self._root] = {}
        for path, entry in _walk(self._folder):
            self._listings[inodes[path.parent]][path.name] = entry
            if stat.S_ISDIR(entry.mode):
                inodes[path], self._listings[entry.inode] = entry.inode, {}
            else:
                self._files[entry.inode] = entry

    def _survivors(self, folder: Path, inodes: tuple[Inode, ...]) -> Iterator[tuple[Path, Entry]]:
        for name, entry in self._listings.get(inodes[-1], {}).items():
            if entry.inode not in inodes:  # Listings of different ages can form a cycle.
                yield folder / name, self._files.get(entry.inode, entry)
                yield from self._survivors(folder / name, (*inodes, entry.inode))


def inode_of(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def _entry(status: os.stat_result, content: bytes) -> Entry:
    return Entry(status.st_mode, content, status.st_mtime_ns, inode_of(status))


def _listing(folder: Path, read: bool = True) -> dict[str, Entry]:
    """Without `read`, files are given as empty. What vanishes meanwhile is left out."""
    entries = {}
    with suppress(FileNotFoundError):
        for path in sorted(folder.iterdir()):
            with suppress(FileNotFoundError):
                status = path.lstat()
                if stat.S_ISDIR(status.st_mode):
                    entries[path.name] = _entry(status, b"")
                elif stat.S_ISLNK(status.st_mode):
                    entries[path.name] = _entry(status, bytes(path.readlink()))
                elif stat.S_ISREG(status.st_mode) and not path.name.endswith("-shm"):
                    entries[path.name] = _entry(status, path.read_bytes() if read else b"")
    return entries


def _walk(folder: Path) -> Iterator[tuple[Path, Entry]]:
    for name, entry in _listing(folder).items():
        yield folder / name, entry
        if stat.S_ISDIR(entry.mode):
            yield from _walk(folder / name)
