"""The `sessionspec` command's way in and out. `commands.py` has the commands."""

import gc
import os
import signal
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from . import scratch
from .errors import CannotRun, Interrupted

GC_THRESHOLD = 100_000  # The model makes many objects, and few cycles.


def main() -> NoReturn:
    """Whatever goes wrong here is exit 2: Python's own 1 would claim a violation."""
    try:
        code = run(sys.argv[1:])
    except (KeyboardInterrupt, Interrupted):
        print("sessionspec: interrupted", file=sys.stderr)
        code = 2
    except Exception as error:
        if isinstance(error.__cause__, Interrupted):  # Python wraps one that lands in a class body.
            print("sessionspec: interrupted", file=sys.stderr)
        else:
            traceback.print_exc()
        code = 2
    sys.exit(code)


def run(arguments: list[str]) -> int:
    # Hypothesis caches its Unicode tables, and would do so in the current folder.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()) / "sessionspec"
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache))
    from . import commands

    if not gc.isenabled():  # `script` has spared the imports, which make no garbage to speak of.
        gc.freeze()
        gc.enable()
    try:
        return int(commands.app(arguments or ["--help"], standalone_mode=False) or 0)
    except (CannotRun, OSError) as error:
        commands.complain(str(error))
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export its usage errors' class.
            raise
        commands.complain(error.format_message())
    return 2


def _interrupt(*_: object) -> NoReturn:
    """Typer would turn a KeyboardInterrupt into a silent exit code of its own."""
    raise Interrupted


def script() -> NoReturn:
    """As a process of its own.

    An adapter's module is imported here, and may write to descriptor 1, leave a thread running, or
    do either at exit. None of that may reach our output or hold us up.
    """
    if sys.platform == "win32":
        print("sessionspec: it runs on Linux and macOS; on Windows, use WSL", file=sys.stderr)
        sys.exit(2)
    for number in scratch.stopping_signals():
        signal.signal(number, _interrupt)
    gc.set_threshold(GC_THRESHOLD)
    gc.disable()
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(2, 1)
    try:
        main()
    except SystemExit as leaving:
        code = leaving.code if isinstance(leaving.code, int) else 2
    try:
        sys.stdout.flush()
    except OSError as error:
        print(f"sessionspec: cannot write the result: {error.strerror}", file=sys.stderr)
        code = code or 2
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    script()
