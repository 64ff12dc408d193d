"""Each adapter and each script, on the release that docs/findings.md describes."""

import json
import os
import sqlite3
from contextlib import closing

import pytest
from environments import FINDINGS, ROOT, current, current_versions

from sessionspec.properties.adapters import SHIPPED

SERVERS = {"postgres": "SESSIONSPEC_POSTGRES_URL", "redis": "SESSIONSPEC_REDIS_URL"}
SEPARATE_STORES = {
    "llamaindex_redis_delete_reverses.py": "llama-index-storage-chat-store-redis",
    "llamaindex_sqlite_set_appends.py": "llama-index-storage-chat-store-sqlite",
}


def sqlite_cuts_at_nul():
    with closing(sqlite3.connect(":memory:")) as db:
        return db.execute("SELECT value FROM json_each(?)", [r'["a\u0000b"]']).fetchone() == ("a",)


def skip_without_its_server(name):
    for server, setting in SERVERS.items():
        if server in name.lower() and not os.environ.get(setting):
            pytest.skip(f"it needs {setting}: see .ci/servers")


def project(name):
    """The requirements of all targets of one project, so that they share an environment."""
    first_word = name.replace("_", "-").split("-")[0]
    return current(*(target for target in SHIPPED if target.startswith(first_word)))


@pytest.mark.parametrize("target", SHIPPED)
def test_a_short_search_finds_only_what_is_known(install, home, target):
    skip_without_its_server(target)
    known = ["--known", FINDINGS / target] if (FINDINGS / target).exists() else []
    options = "--seed", 0, "--examples", 5, "--workers", 1, "--json", *known
    options += "--save", (kept := ROOT / "build" / "findings" / target)  # To read after a failure.
    done = home(install(project(target)).command("check", target, *options))
    result = json.loads(done.stdout)
    kept.with_suffix(".json").write_text(done.stdout)
    assert [each["message"] for each in result["violations"] if not each["known"]] == []
    assert result["exercised"]["matches-model"]
    # A race that runs freely need not recur, and nor does a fault of SQLite's in another version.
    if sqlite_cuts_at_nul():
        assert [path for path in result["fixed"] if "linearizable" not in path] == []
    assert done.returncode == 0


@pytest.mark.parametrize("script", sorted(each.name for each in FINDINGS.glob("*.py")))
def test_the_store_alone_shows_the_fault(install, home, script):
    skip_without_its_server(script)
    if script == "adk_state_nul.py" and not sqlite_cuts_at_nul():
        pytest.skip("this SQLite keeps a NUL in JSON")
    requirements = project(script)
    if package := SEPARATE_STORES.get(script):
        requirements = [f"{package}=={current_versions()[package]}"]
    done = home([install(requirements).python, FINDINGS / script])
    assert "Traceback" not in done.stderr  # A script that merely breaks exits 1 too.
    assert done.returncode == 1
