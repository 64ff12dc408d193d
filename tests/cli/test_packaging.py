"""The folders install under other names, so the packages are listed by hand."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_listed_packages_are_those_in_the_tree():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {
        path.parent.relative_to(ROOT)
        for top in ("model", "store", "properties")
        for path in (ROOT / top).rglob("*.py")
    }
    assert sorted(listed) == sorted(".".join(["sessionspec", *f.parts]) for f in folders)
