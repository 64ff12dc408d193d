"""File changes that survive a power loss."""

import os
import shutil
from pathlib import Path


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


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
