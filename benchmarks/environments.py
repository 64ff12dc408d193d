"""Virtual environments that hold sessionspec beside given releases of a store. Needs uv and git."""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from sessionspec.properties.adapters import SHIPPED

ROOT = Path(__file__).resolve().parents[1]
FINDINGS = ROOT / "docs" / "findings"
ADAPTERS = ROOT / "benchmarks" / "record" / "adapters"  # For releases that no shipped one fits.
SOURCES = ("pyproject.toml", "README.md", "model", "properties", "store")
# They are kept between runs, and only sessionspec is installed afresh.
HOME = Path(os.environ.get("SESSIONSPEC_ENVIRONMENTS") or ROOT / "build" / "environments").resolve()
# uv compiles nothing. With no bytecode, each process would spend seconds on compiling a framework.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class NotRun(Exception):
    """A release could not be installed, or sessionspec could not run on it."""


@dataclass(frozen=True)
class Environment:
    python: Path

    def command(self, *arguments: object) -> list[str]:
        return [str(self.python.with_name("sessionspec")), *map(str, arguments)]

    def run(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run(self.command(*arguments), capture_output=True, text=True, cwd=HOME)

    def result(self, *arguments: object) -> Any:
        """What `sessionspec ... --json` prints."""
        done = self.run(*arguments, "--json")
        if not done.stdout:
            raise NotRun(last_line(done.stderr))
        return json.loads(done.stdout)

    def check(self, target: str, *options: object) -> Any:
        result = self.result("check", target, *options)
        if result["problems"] and not result["violations"]:
            raise NotRun(result["problems"][0])
        return result

    def verdicts(self, target: str, seeds: Sequence[Path], *options: object) -> dict[Path, str]:
        command = "replay", "--target", target, *options, *seeds
        replays = self.result(*command)["replays"] if seeds else []
        return {Path(replay["file"]): replay["verdict"] for replay in replays}


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip() or "it stopped, and gave no reason"


def current_versions() -> dict[str, str]:
    return dict(re.findall(r"^(\S+)==(\S+)", (FINDINGS / "releases.txt").read_text(), re.MULTILINE))


def package_of(requirement: str) -> str:
    return re.split(r"[\[<>=]", requirement)[0]


def current(*targets: str) -> list[str]:
    """What these shipped targets require, at the releases that docs/findings.md describes."""
    versions = current_versions()
    return [
        f"{package_of(each)}=={versions[package_of(each)]}"
        if package_of(each) in versions
        else each
        for target in targets
        for each in SHIPPED[target].requires
    ]


def environment(requirements: Iterable[str], commit: str | None = None) -> Environment:
    """With sessionspec as it is in the working tree, or as it was at `commit`."""
    return _environment(tuple(sorted(set(requirements))), commit)


@cache
def _environment(requirements: tuple[str, ...], commit: str | None) -> Environment:
    folder = HOME / hashlib.sha256(repr((requirements, commit)).encode()).hexdigest()[:12]
    python = folder / "bin" / "python"
    if not python.exists():
        _uv("venv", "--python", sys.executable, folder)
    [wheel] = Path(_built(commit).name).glob("*.whl")
    fresh = "--reinstall-package", "sessionspec", wheel
    _uv("pip", "install", "--python", python, *fresh, *requirements)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "record.pth").write_text(str(ADAPTERS))
    return Environment(python)


@cache
def _built(commit: str | None) -> tempfile.TemporaryDirectory[str]:
    """A folder with the wheel. It is built from a copy, so that nothing is left in the tree."""
    folder = tempfile.TemporaryDirectory(prefix="sessionspec-wheel-")
    source = Path(folder.name, "source")
    source.mkdir()
    if commit:
        archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
        if archive.returncode:
            sys.exit(f"git cannot give commit {commit}: {last_line(archive.stderr.decode())}")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(source, filter="data")
    else:
        for path in (ROOT / name for name in SOURCES):
            (shutil.copytree if path.is_dir() else shutil.copy)(path, source / path.name)
    _uv("build", "--wheel", "--out-dir", folder.name, source)
    return folder


def _uv(*arguments: object) -> None:
    uv = shutil.which("uv") or shutil.which("uv", path=Path(sys.executable).parent)
    if not uv:
        sys.exit("this needs uv; run: pip install uv")
    done = subprocess.run([uv, "--quiet", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise NotRun(f"uv {arguments[0]} failed: {' '.join(done.stderr.split())[:300]}")
