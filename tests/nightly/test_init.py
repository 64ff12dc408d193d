"""What `sessionspec init` writes, and what it refuses."""

import ast
import json
import re
import runpy
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest

TEST, WORKFLOW = Path("tests/test_sessionspec.py"), Path(".github/workflows/sessionspec.yml")
ODD = """exec:node 'a b.js' "$(x)" `y` \\n # é😀: {a} <<b>> {% c %} ${{ secrets.X }} \"\"\""""


@pytest.fixture
def init(repository, in_process):
    return lambda *arguments: in_process("init", *arguments)


def files():
    paths = (path for path in Path().rglob("*") if ".git" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def write(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def test_it_says_what_to_do_next(init):
    code, out, _ = init("my_adapter:Chats")
    assert code == 0
    assert "Fill in my_adapter.py" in out
    assert "gh variable set SESSIONSPEC_SOURCE" in out
    assert "Allow GitHub Actions to create and approve pull requests" in out
    assert "ignoring" not in out


def test_it_overwrites_nothing(init):
    init("my_adapter:Chats")
    for path in filter(Path.is_file, files()):
        path.write_text("# mine\n")
    TEST.unlink()
    TEST.symlink_to("elsewhere.py")
    before = files()
    code, out, _ = init("my_adapter:Other")
    assert (code, files()) == (0, before)
    assert out.count("kept ") == 4
    assert "has an entry for this target" in out


def test_an_adapter_that_is_not_filled_in_is_neither_green_nor_a_violation(init, sessionspec):
    init("unfilled:Chats")
    done = sessionspec("check", "unfilled:Chats", cwd=Path.cwd())
    assert done.returncode == 2
    assert "fill in" in done.stderr


@pytest.mark.parametrize(
    ("existing", "target", "written"),
    [
        ("chats.py", "chats:Chats", None),
        ("app/chats.py", "app.chats:Chats", None),
        ("src/app/chats.py", "app.chats:Chats", None),
        ("app/__init__.py", "app.checks.chats:Chats", "app/checks/chats.py"),
        ("src/app/__init__.py", "app.chats:Chats", "src/app/chats.py"),
        ("other.py", "app.chats:Chats", "app/chats.py"),
        ("other.py", "json.decoder:JSONDecoder", None),
    ],
)
def test_only_a_missing_module_is_written_and_none_is_imported(init, existing, target, written):
    write(existing, "raise SystemExit('imported')")
    assert init(target)[0] == 0
    new = {str(path) for path in files() if path.suffix == ".py"} - {existing, str(TEST)}
    assert new == ({written} if written else set())


def test_the_users_text_stays_text(init):
    folder = 'tests/it\'s "odd" $(x) #1'
    assert init(ODD, "--seeds", folder, "--jobs", "1")[0] == 0
    written = runpy.run_path(str(TEST))
    assert (written["TARGET"], written["SEEDS"]) == (ODD, Path(folder).resolve())
    lines = [line.strip() for line in WORKFLOW.read_text().splitlines() if "$(x)" in line]
    assert {key: json.loads(value) for key, value in (line.split(": ", 1) for line in lines)} == {
        "target": ODD.replace("${{ secrets", "${{ '${{' }} secrets"),
        "seeds": folder,
    }


@pytest.mark.parametrize(
    "arguments",
    [
        ["my_adapter:Chats"],
        ["langgraph", "--source", "https://example.invalid/spec@v1"],
        [ODD, "--known", "a: b"],
    ],
)
def test_the_workflow_passes_actionlint(init, actionlint, arguments):
    write("setup.py")
    assert init(*arguments)[0] == 0
    actionlint(WORKFLOW)
    ast.parse(TEST.read_text())


@pytest.mark.parametrize(
    ("name", "text", "commands"),
    [
        ("pyproject.toml", "[project]", ["pip install --editable ."]),
        ("pyproject.toml", "[tool.ruff]", []),
        ("requirements.txt", "", ["pip install --requirement requirements.txt"]),
        ("package.json", "{}", ["npm install"]),
    ],
)
def test_the_workflow_installs_the_users_project(init, name, text, commands):
    write(name, text)
    init("exec:./adapter")
    assert re.findall("- run: (.*)", WORKFLOW.read_text()) == commands


def test_a_shipped_target_gets_its_extra_from_the_given_source(init):
    out = init("langgraph", "--source", "https://example.invalid/spec@v1")[1]
    assert 'extra: "langgraph"' in WORKFLOW.read_text()
    assert 'SOURCE: "git+https://example.invalid/spec@v1"' in WORKFLOW.read_text()
    assert "gh variable" not in out


def test_the_source_is_by_default_where_it_was_installed_from(init, monkeypatch):
    origin = {"url": "https://example.invalid/spec", "vcs_info": {"vcs": "git", "commit_id": "a1"}}
    installed = SimpleNamespace(read_text={"direct_url.json": json.dumps(origin)}.get)
    monkeypatch.setattr(metadata, "distribution", {"sessionspec": installed}.get)
    init("store")
    assert 'SOURCE: "git+https://example.invalid/spec@a1"' in WORKFLOW.read_text()


def test_it_warns_of_files_that_git_would_lose(init):
    write(".gitignore", "*.json\nknown/\n")
    assert "ignoring tests/known/README.md, tests/regressions/SEED.json" in init("store")[1]


@pytest.mark.parametrize(
    ("existing", "arguments", "complaint"),
    [
        ("a", ["langraph"], "no target is called"),
        ("a", ["exec: "], "no target is called"),
        ("a", ["../up:Chats"], "no target is called"),
        ("a", ["chats:class"], "no target is called"),
        ("a", ["mutant:none"], "no mutant is called"),
        ("a", ["exec:a\nb"], "cannot be printed"),
        ("a", ["chats:A.B"], "name a plain class"),
        ("a", ["json.chats:Chats"], "json is not in this repository"),
        ("app.py", ["app.chats:Chats"], "app is not a package"),
        ("a", ["store", "--source", "sessionspec"], "takes a git URL"),
        ("a", ["store", "--source", "https://me:word@example.invalid/x"], "has a password"),
        ("a", ["store", "--seeds", "../up"], "must be a folder in the repository"),
        ("a", ["store", "--known", "tests/regressions/known"], "must be apart"),
        ("a", ["store", "--minutes", "321"], "--minutes"),
        ("tests/regressions/mine.json", ["store"], "choose another folder with --seeds"),
        (".github", ["store"], ".github is in the way"),
    ],
)
def test_bad_input_writes_nothing(init, existing, arguments, complaint):
    write(existing)
    before = files()
    code, _, errors = init(*arguments)
    assert (code, files()) == (2, before)
    assert complaint in errors


def test_it_runs_only_at_the_top_of_a_repository(init, monkeypatch):
    Path("below").mkdir()
    monkeypatch.chdir("below")
    code, _, errors = init("store")
    assert (code, files()) == (2, {})
    assert "top of a repository" in errors
