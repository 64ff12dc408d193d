"""The nightly loop, against a bare repository and a stand-in for `gh`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from attrs import evolve

from sessionspec.model import operations as ops
from sessionspec.properties import seeds
from sessionspec.properties.loading import load_target
from sessionspec.properties.reports.html import page
from sessionspec.properties.reports.junit import junit
from sessionspec.properties.results import Finding, Result
from sessionspec.properties.runner import play

ROOT = Path(__file__).parents[1]
BRANCH = "nightly/seeds"
CANARY, FAULTY = "mutant:reuse-newest-id", "mutant:reset-restarts-ids"
REUSE = ops.Create("a"), ops.Delete("a"), ops.Create("b")
SHORT = ops.Create("a"), ops.Reset(), ops.Create("b")
LONG = ops.Purge(), *SHORT
GH = """#!/bin/sh
cd "$(dirname "$0")"
if [ -e down ]; then echo "gh is down" >&2; exit 1; fi
case "$2" in
  list) cat open ;;
  create) echo "$@" >> calls; cat > body; echo pull/1
          echo '[{"url": "pull/1", "isCrossRepository": false}]' > open ;;
  comment) echo "$@" >> calls; cat > body ;;
  *) exit 1 ;;
esac
"""


class Night:
    def __init__(self, folder):
        self.clone, self.remote, self.gh = folder / "clone", folder / "remote.git", folder / "bin"
        self.out = self.clone / "build/nightly"
        self.clone.mkdir()
        self.gh.mkdir()
        for name, content in (("gh", GH), ("open", "[]"), ("calls", "")):
            (self.gh / name).write_text(content)
        (self.gh / "gh").chmod(0o755)
        path = [str(self.gh), str(Path(sys.executable).parent), os.environ["PATH"]]
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("GIT")}
        self.env |= {"PATH": os.pathsep.join(path), "GIT_CONFIG_GLOBAL": os.devnull}
        self.git("init", "--bare", self.remote)
        self.git("init", "--initial-branch", "main")
        self.git("remote", "add", "origin", self.remote)
        (self.clone / ".gitignore").write_text("build/\n.hypothesis/\n")
        self.commit()

    def git(self, *args):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *args]
        return subprocess.check_output(command, cwd=self.clone, env=self.env, text=True)

    def commit(self):
        self.git("add", ".")
        self.git("commit", "-m", "A commit")
        self.git("push", "origin", "main")

    def run(self, *args):
        command = [sys.executable, ROOT / ".ci/nightly", *args]
        return subprocess.run(command, cwd=self.clone, env=self.env, capture_output=True, text=True)

    def job(self, name, target="store", *violations):
        """Leave what `nightly fuzz` would have left, and return the names of the seeds."""
        folder = self.out / name
        folder.mkdir(parents=True)
        findings = [Finding(v, seeds.save(target, v, folder / "seeds")) for v in violations]
        result = Result(load_target(target), 1, findings=findings)
        (folder / "report.html").write_text(page(result), encoding="utf-8")
        (folder / "junit.xml").write_text(junit(result), encoding="utf-8")
        record = {"canary": name == "canary", "exit": result.exit_code}
        (folder / "job.json").write_text(json.dumps(record))
        return [finding.path.name for finding in findings]

    def proposed(self):
        if not self.git("ls-remote", "origin", BRANCH):
            return None
        changed = self.git("--git-dir", self.remote, "diff", "--name-only", "main", BRANCH)
        return {name.removeprefix("tests/regressions/") for name in changed.split()}

    def calls(self):
        return [line.split()[1] for line in (self.gh / "calls").read_text().splitlines()]


def failure(target, trace):
    return play(load_target(target), trace, "rollback")[0]


@pytest.fixture
def night(tmp_path):
    night = Night(tmp_path)
    night.job("canary", CANARY, failure(CANARY, REUSE))
    return night


def test_a_real_search_goes_from_fuzz_to_a_pull_request(night):
    quickly_caught = "mutant:usage-skips-totals"
    for time in ("4s", "12s", "60s"):  # A busy machine needs longer.
        shutil.rmtree(night.out / "canary")
        options = "--canary", "--target", quickly_caught, "--time", time, "--workers", "1"
        if (done := night.run("fuzz", "canary", *options)).returncode == 0:
            break
    assert done.returncode == 0, done.stderr
    assert any(path.is_file() for path in (night.clone / ".hypothesis/sessionspec").rglob("*"))
    shutil.copytree(night.out / "canary", night.out / "search")
    (night.out / "search/job.json").write_text('{"canary": false, "exit": 1}')
    assert night.run("publish").returncode == 1
    assert night.proposed() == {path.name for path in (night.out / "search/seeds").iterdir()}


def test_a_search_that_cannot_run_is_not_a_quiet_night(night):
    done = night.run("fuzz", "search", "--time", "soon")
    assert done.returncode == 2
    assert "search: the search did not finish" in done.stderr


def test_a_quiet_night_proposes_nothing(night):
    night.job("store-1")
    done = night.run("publish")
    assert (done.returncode, night.proposed(), night.calls()) == (0, None, [])
    assert "canary: caught, saved and reported" in done.stdout


def test_failures_share_one_pull_request_across_jobs_and_nights(night):
    night.job("store-1", FAULTY, failure(FAULTY, LONG))
    [shortest] = night.job("store-2", FAULTY, failure(FAULTY, SHORT))
    assert night.run("publish").returncode == 1
    assert (night.proposed(), night.calls()) == ({shortest}, ["create"])
    assert "    reset()\n" in (night.gh / "body").read_text()
    assert night.git("status", "--short", "--branch") == "## main\n"

    shutil.rmtree(night.out / "store-2")
    assert night.run("publish").returncode == 1
    assert (night.proposed(), night.calls()) == ({shortest}, ["create"])

    [other] = night.job("store-3", FAULTY, evolve(failure(FAULTY, SHORT), subject="another"))
    assert night.run("publish").returncode == 1
    assert (night.proposed(), night.calls()) == ({shortest, other}, ["create", "comment"])


@pytest.mark.parametrize("is_fixed", [False, True])
def test_a_committed_seed_stands_for_a_failure_until_it_is_fixed(night, is_fixed):
    found = failure(FAULTY, LONG)
    committed = evolve(found, trace=SHORT[:1] if is_fixed else SHORT)
    seeds.save(FAULTY, committed, night.clone / "tests/regressions")
    night.commit()
    names = night.job("store-1", FAULTY, found)
    assert night.run("publish").returncode == 1
    assert night.proposed() == ({*names} if is_fixed else None)


def test_the_seeds_of_a_job_that_died_are_proposed(night):
    names = night.job("store-1", FAULTY, failure(FAULTY, SHORT))
    (night.out / "store-1/job.json").write_text('{"canary": false, "exit": null}')
    (night.out / "store-1/report.html").unlink()
    done = night.run("publish")
    assert (done.returncode, night.proposed()) == (1, {*names})
    assert "store-1: the search did not finish" in done.stderr


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda night: shutil.rmtree(night.out / "canary"), "no canary left results"),
        (lambda night: shutil.rmtree(night.out / "store-1"), "no search left results"),
        (lambda night: shutil.rmtree(night.out / "canary/seeds"), "left no seed that fails"),
        (lambda night: (night.out / "canary/report.html").write_text(""), "a report leaves out"),
        (lambda night: (night.out / "canary/junit.xml").write_text("<a/>"), "a report leaves out"),
        (lambda night: (night.gh / "down").touch(), "gh is down"),
        (lambda night: night.git("config", "remote.origin.pushurl", "gone.git"), "git push"),
    ],
)
def test_broken_reporting_is_not_a_quiet_night(night, damage, complaint):
    night.job("store-1")
    damage(night)
    done = night.run("publish")
    assert done.returncode == 2
    assert complaint in done.stderr


def test_the_workflow_passes_actionlint():
    if not shutil.which("actionlint") and os.environ.get("CI") != "true":
        pytest.skip("actionlint is not on PATH")
    command = ["actionlint", ".github/workflows/nightly.yml"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
