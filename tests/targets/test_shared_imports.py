"""What a host imports on first use is imported by the suite too, but only where that is safe."""

import importlib
import sys

import pytest

from sessionspec.properties.search.loading import load_target
from tests.toys import InMemory

SHIPPED = "sessionspec.properties.adapters.toy"


@pytest.mark.parametrize(
    ("members", "is_shared"),
    [
        ({"__module__": SHIPPED}, True),
        ({"__module__": SHIPPED, "imports_only_in_its_host": True}, False),
        ({"__module__": "a_users_module"}, False),
    ],
)
def test_a_late_import_is_shared_only_by_a_shipped_adapter(
    members, is_shared, tmp_path, monkeypatch
):
    (tmp_path / "imported_late.py").touch()
    monkeypatch.syspath_prepend(tmp_path)

    def create(self, id):
        importlib.import_module("imported_late")
        return InMemory.create(self, id)

    load_target(type("Late", (InMemory,), {"create": create, **members}))
    assert (sys.modules.pop("imported_late", None) is not None) == is_shared
