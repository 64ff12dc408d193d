"""From what the jobs leave to the pull request."""

import json
import shutil
from functools import cache
from pathlib import Path

import pytest
from attrs import evolve

from sessionspec.model.lifecycle import Create, Delete, Reset
from sessionspec.properties.history import seeds
from sessionspec.properties.nightly.artifacts import Record
from sessionspec.properties.nightly.job import finish
from sessionspec.properties.nightly.templates import CANARY
from sessionspec.properties.reports.html import page
from sessionspec.properties.reports.junit import junit
from sessionspec.properties.search.findings import Counterexample
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.results import Result
from tests.toys import play

OUT, REGRESSIONS = Path("build/nightly"), Path("tests/regressions")
FAULTY = "mutant:reset-restarts-ids"
REUSE = Create("a"), Delete("a"), Create("b")
SHORT = Create("a"), Reset(), Create("b")
LONG = Reset(), *SHORT

loaded = cache(load_target)


@cache
def failure(target, trace):
    return play(target, trace, "rollback")[0]


def with_signature(violation, **parts):
    return evolve(violation, signature=evolve(violation.signature, **parts))


def job(name, target="store", *violations, destination=REGRESSIONS):
    """Leave what `nightly fuzz` would have left, and return the names of the seeds."""
    folder = OUT / name
    folder.mkdir(parents=True)
    found = [
        Counterexample(each, path=seeds.save(target, each, folder / "seeds")) for each in violations
    ]
    result = Result(loaded(target), 1, counterexamples=found)
    (folder / "report.html").write_text(page(result), encoding="utf-8")
    (folder / "junit.xml").write_text(junit(result), encoding="utf-8")
    record = Record(target, str(destination), name == "canary", result.exit_code)
    finish(folder, record, loaded(target))
    return [each.path.name for each in found]


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def publish(repository, in_process):
    job("canary", CANARY, failure(CANARY, REUSE))
    return lambda: in_process("nightly", "publish")


def test_a_quiet_night_proposes_nothing(repository, publish):
    job("store-1")
    code, out, _ = publish()
    assert (code, repository.proposed(), repository.calls()) == (0, None, [])
    assert "canary: caught, saved and reported" in out


def test_failures_share_one_pull_request_across_jobs_and_nights(repository, publish):
    job("store-1", FAULTY, failure(FAULTY, LONG))
    [shortest] = job("store-2", FAULTY, failure(FAULTY, SHORT))
    assert publish()[0] == 1
    assert (repository.proposed(), repository.calls()) == ({shortest}, ["create"])
    assert "    reset()\n" in (repository.gh / "body").read_text()
    assert repository.git("status", "--short", "--branch") == "## main\n"

    shutil.rmtree(OUT / "store-2")
    assert publish()[0] == 1
    assert (repository.proposed(), repository.calls()) == ({shortest}, ["create"])

    others = [
        *job("store-3", FAULTY, with_signature(failure(FAULTY, SHORT), subject="another")),
        *job("store-4", FAULTY, with_signature(failure(FAULTY, SHORT), difference="another")),
    ]
    assert publish()[0] == 1
    assert repository.proposed() == {shortest, *others}
    assert repository.calls() == ["create", "comment"]


def test_each_target_has_its_own_seeds_and_folder(repository, publish):
    [first] = job("first", FAULTY, failure(FAULTY, SHORT))
    [second] = job("second", CANARY, failure(CANARY, REUSE), destination="other seeds")
    assert publish()[0] == 1
    assert repository.proposed() == {first, f"other seeds/{second}"}


@pytest.mark.parametrize("named", [FAULTY, "store", "no_such_module:Chats"])
@pytest.mark.parametrize("is_fixed", [False, True])
def test_a_committed_seed_stands_for_a_failure_until_it_is_fixed(
    repository, publish, is_fixed, named
):
    """It is replayed on the job's target, whichever it names."""
    found = failure(FAULTY, LONG)
    seeds.save(named, evolve(found, trace=SHORT[:1] if is_fixed else SHORT), REGRESSIONS)
    (REGRESSIONS / "damaged.json").write_text("{")
    repository.commit()
    names = job("store-1", FAULTY, found)
    assert publish()[0] == 1
    assert repository.proposed() == ({*names} if is_fixed else None)


def test_the_seeds_of_a_job_that_died_are_proposed(repository, publish):
    [name] = job("store-1", FAULTY, failure(FAULTY, SHORT))
    edit(OUT / "store-1/job.json", exit=None)
    (OUT / "store-1/report.html").unlink()
    (OUT / "store-1/seeds/unshrunk").mkdir()
    shutil.move(OUT / "store-1/seeds" / name, OUT / "store-1/seeds/unshrunk")
    code, _, errors = publish()
    assert (code, repository.proposed()) == (1, {name})
    assert "store-1: the search did not finish" in errors


def test_a_seed_is_published_as_text_and_its_adapter_is_not_imported(repository, publish):
    Path("chats.py").write_text("open('imported', 'w')")
    said = "\n\n# @someone fixes #1 <b> ``` [skip ci] \x00\ud800"
    [name] = job("search", FAULTY, evolve(failure(FAULTY, SHORT), seen=said))
    edit(OUT / "search/job.json", target="chats:Chats")
    edit(OUT / "search/seeds" / name, target="chats:Chats", operations=[{"op": "add_label"}])
    assert publish()[0] == 1
    body = (repository.gh / "body").read_text()
    [line] = [line for line in body.splitlines() if "@someone" in line]
    assert line.startswith("    ")
    assert line.endswith(r"[skip ci] \x00\ud800")
    assert '    {"op": "add_label"}\n' in body
    assert f"    sessionspec replay tests/regressions/{name} --target chats:Chats\n" in body
    assert "someone" not in repository.git("--git-dir", repository.remote, "log", "--all")
    assert not Path("imported").exists()


def test_a_pull_request_from_a_fork_is_not_added_to(repository, publish):
    (repository.gh / "open").write_text('[{"url": "pull/9", "isCrossRepository": true}]')
    job("store-1", FAULTY, failure(FAULTY, SHORT))
    assert (publish()[0], repository.calls()) == (1, ["create"])


def test_a_refused_pull_request_names_the_setting_and_is_opened_later(repository, publish):
    names = job("store-1", FAULTY, failure(FAULTY, SHORT))
    (repository.gh / "forbidden").touch()
    code, _, errors = publish()
    assert (code, repository.proposed()) == (1, {*names})
    assert "Allow GitHub Actions to create and approve pull requests" in errors
    (repository.gh / "forbidden").unlink()
    assert (publish()[0], repository.calls()) == (1, ["create"])


def canary_seed():
    return next((OUT / "canary/seeds").glob("*.json"))


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda _: shutil.rmtree(OUT / "canary"), "no canary left results"),
        (lambda _: shutil.rmtree(OUT / "store-1"), "no search left results"),
        (lambda _: shutil.rmtree(OUT / "canary/seeds"), "left no seed that fails"),
        (
            lambda _: edit(canary_seed(), operations=[{"op": "create", "chat": "a"}]),
            "left no seed that fails",
        ),
        (lambda _: edit(canary_seed(), target="store"), "is not a seed of mutant:"),
        (lambda _: edit(canary_seed(), operations=1), "expected list"),
        (lambda _: (OUT / "canary/report.html").write_text(""), "a report leaves out"),
        (lambda _: (OUT / "canary/junit.xml").write_text("<a/>"), "a report leaves out"),
        (lambda _: (OUT / "store-1/job.json").write_text("[]"), "job.json cannot be read"),
        (lambda _: edit(OUT / "store-1/job.json", exit=1), "exited 1, and left 0 seeds"),
        (lambda _: edit(OUT / "canary/job.json", destination="../x"), "in the repository"),
        (lambda repository: (repository.gh / "down").touch(), "gh is down"),
        (lambda repository: (repository.gh / "open").write_text("?"), "gave no list"),
        (lambda repository: repository.git("config", "remote.origin.pushurl", "gone"), "git push"),
    ],
)
def test_broken_reporting_is_not_a_quiet_night(repository, publish, damage, complaint):
    job("store-1")
    damage(repository)
    code, _, errors = publish()
    assert code == 2
    assert complaint in errors


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--target", "store", "--time", "soon"], "search: the search did not finish"),
        (["--target", "no_such_module:Chats"], "cannot import no_such_module:Chats"),
    ],
)
def test_a_search_that_cannot_run_is_not_a_quiet_night(publish, in_process, options, complaint):
    code, _, errors = in_process("nightly", "fuzz", "search", *options)
    assert code == 2
    assert complaint in errors
    code, _, errors = publish()
    assert code == 2
    assert "search: the search did not finish" in errors


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("fuzz ../up --target store", "a job's name"),
        ("fuzz canary --target store", "holds an earlier run"),
        ("fuzz other --target store --canary", "a canary searches mutant:NAME"),
        ("fuzz other --target store --seeds .github/workflows", "must be a folder in the"),
        ("publish --branch main", "cannot be --base"),
    ],
)
def test_bad_options_are_refused(publish, in_process, arguments, complaint):
    code, _, errors = in_process("nightly", *arguments.split())
    assert code == 2
    assert complaint in errors
    assert [path.name for path in OUT.iterdir()] == ["canary"]
