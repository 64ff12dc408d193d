"""A repository with a bare one for its remote, and a stand-in for `gh`."""

import os
import shutil
import subprocess

import pytest

BRANCH = "nightly/seeds"
GH = """#!/bin/sh
cd "$(dirname "$0")"
if [ -e down ]; then echo "gh is down" >&2; exit 1; fi
case "$2" in
  list) cat open ;;
  create) if [ -e forbidden ]; then echo "not permitted" >&2; exit 1; fi
          echo "$@" >> calls; cat > body; echo pull/1
          echo '[{"url": "pull/1", "isCrossRepository": false}]' > open ;;
  comment) echo "$@" >> calls; cat > body ;;
  *) exit 1 ;;
esac
"""


class Repository:
    def __init__(self, folder):
        self.clone, self.remote, self.gh = folder / "clone", folder / "remote.git", folder / "bin"
        self.clone.mkdir()
        self.gh.mkdir()
        for name, content in (("gh", GH), ("open", "[]"), ("calls", "")):
            (self.gh / name).write_text(content)
        (self.gh / "gh").chmod(0o755)
        self.git("init", "--bare", "--initial-branch", "main", self.remote)
        self.git("init", "--initial-branch", "main")
        self.git("remote", "add", "origin", self.remote)
        (self.clone / ".gitignore").write_text("build/\n__pycache__/\n.hypothesis/\n")
        self.commit()

    def git(self, *args):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *args]
        done = subprocess.run(command, cwd=self.clone, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def commit(self):
        self.git("add", ".")
        self.git("commit", "-m", "A commit")
        self.git("push", "origin", "main")

    def proposed(self):
        if not self.git("ls-remote", "origin", BRANCH):
            return None
        changed = self.git("--git-dir", self.remote, "diff", "--name-only", f"main...{BRANCH}")
        return {name.removeprefix("tests/regressions/") for name in changed.splitlines()}

    def calls(self):
        return [line.split()[1] for line in (self.gh / "calls").read_text().splitlines()]


@pytest.fixture
def repository(tmp_path, monkeypatch, in_process):
    """It is the current folder, for `in_process` too."""
    for name in [name for name in os.environ if name.startswith("GIT")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    made = Repository(tmp_path)
    monkeypatch.setenv("PATH", str(made.gh), prepend=os.pathsep)
    monkeypatch.chdir(made.clone)
    return made


@pytest.fixture
def actionlint():
    if not shutil.which("actionlint") and os.environ.get("CI") != "true":
        pytest.skip("actionlint is not on PATH")

    def check(workflow):
        done = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return check
