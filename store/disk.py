"""File changes that survive a power loss."""

import errno
import fcntl
import os
import shutil
from pathlib import Path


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


def write(root: Path, path: Path, content: bytes) -> None:
    """Write a file somewhere under `root`, making the folders on the way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    sync(path)
    for folder in path.relative_to(root).parents:
        sync(root / folder)


def replace(draft: Path, path: Path) -> None:
    draft.replace(path)
    sync(path.parent)


def remove(folder: Path) -> None:
    """Remove a folder, or finish a removal that was cut short."""
    if folder.exists():
        shutil.rmtree(folder)
    if folder.parent.exists():
        sync(folder.parent)
