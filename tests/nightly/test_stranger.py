"""A newcomer's first nights, with the wheel alone, by the commands in the written workflow."""

import os
import re
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TARGET = "my_adapter:Chats"
BUGGY = """
class Chats:
    def __init__(self, folder):
        self.living, self.messages = set(), {}

    def create(self, id):
        if id in self.living:
            raise KeyError(id)
        self.living.add(id)
        self.messages.setdefault(id, [])
        return id

    def append(self, chat, messages):
        if chat not in self.living:
            raise KeyError(chat)
        self.messages[chat] += [dict(each) for each in messages]

    def read(self, chat):
        return [dict(each) for each in self.messages.get(chat, [])]

    def delete(self, chat):
        self.living.discard(chat)
"""
FIX = "        self.messages.pop(chat, None)\n"


def run(*command, cwd=None, env=None):
    environment = os.environ | (env or {})
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def passes(*command, cwd=None):
    done = run(*command, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def wheel_alone(tmp_path, monkeypatch, repository):
    uv = shutil.which("uv") or shutil.which("uv", path=Path(sys.executable).parent)
    if not uv and os.environ.get("CI") != "true":
        pytest.skip("uv is not installed")
    source, env = tmp_path / "source", tmp_path / "env"
    for name in ("model", "store", "properties"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    passes(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, source)
    passes(uv, "venv", "--python", sys.executable, env)
    passes(uv, "pip", "install", "--python", env, *tmp_path.glob("*.whl"), "pytest")
    shutil.rmtree(source)
    monkeypatch.setenv("PATH", str(env / "bin"), prepend=os.pathsep)
    for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "PYTEST_ADDOPTS"):
        monkeypatch.delenv(name, raising=False)


class Runner:
    """As on GitHub, each job has a shallow clone of its own, and only artifacts pass between."""

    def __init__(self, repository, folder):
        self.repository, self.folder, self.numbers = repository, folder, count()
        self.artifacts = folder / "artifacts"
        self.workflow = Path(".github/workflows/sessionspec.yml").read_text()

    def checkout(self):
        clone = self.folder / f"job-{next(self.numbers)}"
        self.repository.git("clone", "--depth", "1", self.repository.remote.as_uri(), clone)
        return clone

    def command(self, step):
        folded = re.search(
            rf"- name: {step}\n +run: (?:>-\n)?(.*\n(?: {{10}}.*\n)*)", self.workflow
        )
        return " ".join(folded[1].split())

    def fuzz(self, name, is_done):
        """A busy machine may need more time to get as far as `is_done` asks."""
        entry = re.search(rf"- name: {name}\n((?: {{12}}.*\n)+)", self.workflow)[1]
        matrix = {"name": name} | dict(re.findall(r'(\w+): "?(.*?)"?\n', entry))
        variables = re.findall(r"(JOB_\w+): \$\{\{ matrix\.(\w+)", self.workflow)
        env = {variable: matrix.get(key, "") for variable, key in variables}
        for time in ("2s", "8s", "60s"):
            clone, command = self.checkout(), f"{self.command('Search')} --workers 1 --seed 0"
            done = run("bash", "-ec", command, cwd=clone, env=env | {"JOB_TIME": time})
            if is_done(done):
                break
        shutil.rmtree(self.artifacts / name, ignore_errors=True)
        shutil.copytree(clone / "build/nightly" / name, self.artifacts / name)
        return done

    def publish(self):
        clone, env = self.checkout(), {"GITHUB_REF_NAME": "main"}
        shutil.copytree(self.artifacts, clone / "build/nightly")
        return run("bash", "-ec", self.command("Publish"), cwd=clone, env=env)


def test_from_init_through_a_bug_and_its_fix_to_a_quiet_night(repository, wheel_alone, tmp_path):
    assert "Fill in my_adapter.py" in passes("sessionspec", "init", TARGET)
    Path("my_adapter.py").write_text(BUGGY)
    repository.commit()
    runner = Runner(repository, tmp_path)
    assert all((runner.checkout() / "tests" / each).is_dir() for each in ("known", "regressions"))

    # The first night finds the bug. The canary does not depend on the store, so it runs once.
    canary = runner.fuzz("canary", lambda done: done.returncode == 0)
    assert canary.returncode == 0, canary.stderr
    assert runner.fuzz("search-1", lambda done: done.returncode == 1).returncode == 1
    night = runner.publish()
    assert (night.returncode, night.stderr, repository.calls()) == (1, "", ["create"])
    found = {path.name for path in runner.artifacts.glob("search-1/seeds/*.json")}
    assert repository.proposed() == found
    assert found

    repository.git("pull", "origin", "nightly/seeds")
    red = run("pytest", "-k", "test_seed")
    assert red.returncode == 1
    assert "still there" in red.stdout

    # While it waits for its fix, the fault can be marked as known. A later night may show it in
    # another way, and that seed is marked too.
    for name in found:
        repository.git("mv", f"tests/regressions/{name}", "tests/known")
    (repository.gh / "open").write_text("[]")
    for _ in range(5):
        repository.commit()
        excused = runner.fuzz("search-1", lambda done: done.returncode != 2)
        if excused.returncode == 0:
            break
        for seed in runner.artifacts.glob("search-1/seeds/*.json"):
            found.add(Path(shutil.copy(seed, "tests/known")).name)
    assert excused.returncode == 0, excused.stdout + excused.stderr
    assert "known: " in excused.stdout

    Path("my_adapter.py").write_text(BUGGY + FIX)
    for name in found:
        repository.git("mv", f"tests/known/{name}", "tests/regressions")
    repository.commit()
    green = passes("pytest", "-W", "error", cwd=runner.checkout() / "tests")
    assert f"{len(found) + 1} passed in" in green

    assert runner.fuzz("search-1", lambda done: done.returncode != 2).returncode == 0
    night = runner.publish()
    assert (night.returncode, night.stderr, repository.calls()) == (0, "", ["create"])
    assert night.stdout == "search: no new seeds\ncanary: caught, saved and reported\n"
