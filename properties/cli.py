"""The `sessionspec` command's way in and out. `commands.py` has the commands."""

import os
import sys
import traceback
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    """Whatever goes wrong here is exit 2: Python's own 1 would claim a violation."""
    try:
        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        print("sessionspec: interrupted", file=sys.stderr)
        code = 2
    sys.exit(code)


def run(arguments: list[str]) -> int:
    # Hypothesis caches its Unicode tables, and would do so in the current folder.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()) / "sessionspec"
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache))
    from . import commands, scratch
    from .errors import CannotRun

    try:
        return int(commands.app(arguments or ["--help"], standalone_mode=False) or 0)
    except (CannotRun, OSError) as error:
        commands.complain(str(error))
    except scratch.Interrupted:
        commands.complain("interrupted")
    except Exception as error:
        if hasattr(error, "format_message"):  # A usage error: Typer does not export their class.
            commands.complain(error.format_message())
        elif isinstance(error.__cause__, KeyboardInterrupt):
            commands.complain("interrupted")
        else:
            traceback.print_exc()
    return 2


def script() -> NoReturn:
    """As a process of its own. An adapter's module is imported here, and may write to descriptor 1,
    leave a thread running, or do either at exit. None of that may reach our output or hold us up."""
    sys.stdout = open(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")  # noqa: SIM115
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
