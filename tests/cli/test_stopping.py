"""However a run is asked to stop, it leaves no scratch folder, and nothing on a server."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Its server is a folder. From its nth history on it waits in `create`, and is slow to clear up.
STORE = """
import os, time
from pathlib import Path
from tests.toys import InMemory

class Store(InMemory):
    def __init__(self, folder):
        super().__init__(folder)
        self.schema = Path("server", str(folder).replace("/", "-"))
        self.schema.touch()
        Path("opened", self.schema.name).touch()

    def create(self, id):
        if len(os.listdir("opened")) >= int(os.environ["NTH"]):
            Path("waiting").touch()
            time.sleep(60)
        return super().create(id)

    def destroy_storage(self):
        if Path("waiting").exists():
            Path("clearing").touch()
            time.sleep(0.3)
        self.schema.unlink()
"""


def wait_for(path, process):
    while not path.exists() and process.poll() is None:
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("number", "nth"),
    [(signal.SIGHUP, 2), (signal.SIGINT, 2), (signal.SIGINT, 1)],
    ids=["hangup", "^C", "^C at the first open"],
)
def test_nothing_stays_even_if_the_signal_comes_twice(tmp_path, number, nth):
    (tmp_path / "waits.py").write_text(STORE)
    for name in ("server", "opened", "scratch"):
        (tmp_path / name).mkdir()
    settings = {"PYTHONPATH": str(ROOT), "TMPDIR": str(tmp_path / "scratch"), "NTH": str(nth)}
    with subprocess.Popen(
        [sys.executable, "-m", "sessionspec.properties.cli", "check", "waits:Store", "--workers=2"],
        cwd=tmp_path,
        env=os.environ | settings,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # Even under nohup.
    ) as process:
        for moment in ("waiting", "clearing"):
            wait_for(tmp_path / moment, process)
            os.killpg(process.pid, number)
    assert process.returncode == 2
    assert [*(tmp_path / "server").iterdir(), *(tmp_path / "scratch").iterdir()] == []


def test_windows_is_told_in_one_line():
    program = """
import signal, sys
import shutil, tempfile
sys.platform = "win32"
sys.modules |= dict.fromkeys(["fcntl", "resource"])
del signal.SIGHUP
from sessionspec.properties.cli import script
script()
"""
    done = subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "WSL" in done.stderr
