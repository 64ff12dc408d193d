"""Makes a call from an unusual place: a forked child, another locale, or a deep stack."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from multiprocessing import Pipe
from typing import NoReturn

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
FRAMES_LEFT = 70  # Enough for the store's own calls, but not to recurse through nested data.

Work = Callable[[], object]


class Child:
    """A fork of this process, which does its work once `finish` is called."""

    def __init__(self, work: Work) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            self._pid = os.fork()
            if self._pid == 0:
                try:
                    self._pipe.close()
                    theirs.recv()
                    theirs.send(_error_of(work))
                finally:
                    os._exit(0)

    def finish(self) -> None:
        """Wait for its end, and raise what it raised."""
        try:
            with self._pipe:
                self._pipe.send(None)
                error = self._pipe.recv()
        finally:
            os.waitpid(self._pid, 0)
        if error:
            raise error


def in_ascii_locale(work: Work) -> None:
    """Python settles the encoding of file names when it starts, so this takes a new interpreter."""
    done = subprocess.run(
        [sys.executable, "-c", f"from {__name__} import serve; serve()"],
        input=pickle.dumps(work),
        stdout=subprocess.PIPE,
        env=os.environ | ASCII_LOCALE | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=True,
    )
    if error := pickle.loads(done.stdout):
        raise error


def serve() -> NoReturn:
    sys.stdout.buffer.write(pickle.dumps(_error_of(pickle.load(sys.stdin.buffer))))
    sys.stdout.flush()
    os._exit(0)


def _error_of(work: Work) -> Exception | None:
    try:
        work()
    except Exception as error:
        return error
    return None


def on_deep_stack(work: Work) -> None:
    def descend(frames: int) -> object:
        return descend(frames - 1) if frames > 0 else work()

    descend(_frames_left() - FRAMES_LEFT)


def _frames_left() -> int:
    try:
        return _frames_left() + 1
    except RecursionError:
        return 0
