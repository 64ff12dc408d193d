"""Testing code stays out of production."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_who_names_the_seam():
    naming = {
        path.relative_to(ROOT).as_posix()
        for package in ("model", "store", "properties")
        for path in (ROOT / package).rglob("*.py")
        if "forget_minted_ids_for_test" in path.read_text(encoding="utf-8")
    }
    assert naming - {"properties/builtin/adapter.py"} == {"store/seam.py"}


def test_importing_the_store_loads_no_testing_code():
    # Only what the import adds: coverage may load itself as the interpreter starts.
    script = (
        "import sys; before = set(sys.modules); import sessionspec.store; "
        "print(*set(sys.modules) - before)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "sessionspec.store" in loaded
    assert not loaded & {"hypothesis", "pytest", "coverage", "rich", "typer"}
    assert not loaded & {"sessionspec.store.seam", "sessionspec.model", "sessionspec.properties"}
