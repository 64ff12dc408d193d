"""File changes that survive a power loss, and that other users cannot read."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PRIVATE = 0o600


def real(path: Path) -> Path:
    """The path with its links followed. `Path.resolve` may raise RuntimeError on a loop."""
    return Path(os.path.realpath(path))


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if hasattr(fcntl, "F_FULLFSYNC"):  # On macOS, fsync leaves data in the drive's cache.
            _flush_drive(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def _flush_drive(descriptor: int, command: int) -> None:
    try:
        fcntl.fcntl(descriptor, command)
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):  # Not on this volume.
            raise


def make_folder(folder: Path, mode: int) -> None:
    """Make it, if need be, for the users whom a file's `mode` lets in."""
    folder.mkdir(_for_a_folder(mode), parents=True, exist_ok=True)


def _for_a_folder(mode: int) -> int:
    """Whoever may read may also enter."""
    return mode | (mode & 0o444) >> 2


def write(root: Path, path: Path, parts: Iterable[bytes], mode: int) -> None:
    """Write a file somewhere under `root`, making the folders on the way."""
    folders = [root / folder for folder in path.relative_to(root).parents]
    for folder in reversed(folders):
        make_folder(folder, mode)
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.writelines(parts)
    sync(path)
    for folder in folders:
        sync(folder)


def restrict(path: Path, mode: int) -> None:
    """Take from a file or a folder each permission of other users that `mode` does not give."""
    # It may be missing, or another user's, or on a disk that has no permissions.
    with suppress(OSError):
        if not path.is_symlink():
            allowed = 0o7700 | (_for_a_folder(mode) if path.is_dir() else mode)
            path.chmod(path.stat().st_mode & allowed)


def replace(draft: Path, path: Path) -> None:
    draft.replace(path)
    sync(path.parent)


def remove(folder: Path) -> None:
    """Remove a folder, or finish a removal that was cut short."""
    if folder.exists():
        shutil.rmtree(folder)
    if folder.parent.exists():
        sync(folder.parent)
