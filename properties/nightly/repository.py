"""What `init` finds out about the user's repository and installation. It imports none of it."""

import json
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from ..errors import CannotRun


def require_top() -> None:
    if (top := _git("rev-parse", "--show-toplevel")) and not Path(top).samefile("."):
        raise CannotRun(f"run this in {top}: GitHub reads workflows at the top of a repository")


def ignored(paths: Sequence[Path]) -> list[str]:
    listed = _git("check-ignore", "-z", "--stdin", stdin="\0".join(map(str, paths)))
    return [each for each in listed.split("\0") if each]


def _git(*arguments: str, stdin: str = "") -> str:
    """Nothing, if there is no git or no repository yet."""
    if not shutil.which("git"):
        return ""
    done = subprocess.run(
        ["git", *arguments], input=stdin, capture_output=True, text=True, errors="surrogateescape"
    )
    return done.stdout.removesuffix("\n")


def missing_module(module: str) -> Path | None:
    """Where the module is to be written, or None if it exists."""
    top, *rest = module.split(".")
    if top in sys.modules and not rest:
        return None
    spec = PathFinder.find_spec(top, [str(Path.cwd()), str(Path.cwd() / "src")]) or find_spec(top)
    if spec is None:
        return Path(top, *rest).with_suffix(".py")
    for position, name in enumerate(rest):
        if not (folders := list(spec.submodule_search_locations or ())):
            raise CannotRun(f"there is no module {module}, for {spec.name} is not a package")
        if (spec := PathFinder.find_spec(name, folders)) is None:
            path = Path(folders[0], *rest[position:]).with_suffix(".py")
            if not path.is_relative_to(Path.cwd()) or path.is_relative_to(sys.prefix):
                raise CannotRun(f"there is no module {module}, and {top} is not in this repository")
            return path.relative_to(Path.cwd())
    return None


def setup_commands(target: str) -> list[str]:
    """What installs the user's store, as far as the files at the top of the repository tell."""
    commands = []
    if Path("requirements.txt").is_file():
        commands.append("pip install --requirement requirements.txt")
    if Path("setup.py").is_file() or _is_a_python_project():
        commands.append("pip install --editable .")
    if target.startswith("exec:") and Path("package.json").is_file():
        commands.append("npm ci" if Path("package-lock.json").is_file() else "npm install")
    return commands


def _is_a_python_project() -> bool:
    """A pyproject.toml may hold only the settings of tools."""
    with suppress(OSError, ValueError):
        tables = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
        return "project" in tables or "build-system" in tables
    return False


def installed_from() -> str | None:
    """The git URL and commit of this installation, if another machine could fetch it."""
    with suppress(metadata.PackageNotFoundError, ValueError, KeyError):
        origin = json.loads(metadata.distribution("sessionspec").read_text("direct_url.json") or "")
        if origin["vcs_info"]["vcs"] == "git" and not origin["url"].startswith("file:"):
            return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    return None
