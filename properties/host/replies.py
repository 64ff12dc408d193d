"""What the host says of a call. Replies are made of built-in types alone, to suit any interpreter.

("ok", value)
("error", kind, message, is_refusal, reason, stack)    the adapter raised
("died", message, stack)                               the program behind `exec:` is gone
("misuse", message)                                    the adapter has broken the interface
"""

import marshal
import traceback
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import FrameType
from typing import Any

Reply = tuple[Any, ...]

NOT_THE_STORES = (str(Path(__file__).parent), str(Path(traceback.__file__).with_name("asyncio")))
MAX_FRAMES = 30
MAX_MESSAGE = 2000


class Misuse(Exception):
    """The adapter has not kept to the interface, which says nothing about the store."""


class ProgramDied(Exception):
    """The arguments are how it ended, and the last lines of its standard error."""


def failure(error: BaseException, refusals: Mapping[Any, Any], folder: Path) -> Reply:
    if isinstance(error, Misuse):
        return "misuse", str(error)
    if isinstance(error, ProgramDied):
        return ("died", *error.args)
    listed = [kind for kind in refusals if isinstance(error, kind)]
    is_refusal = bool(listed) or not refusals
    reason = refusals[listed[0]] if listed else None
    message = str(error).replace(str(folder), ".")[:MAX_MESSAGE]
    frames = list(traceback.walk_tb(error.__traceback__))
    if error.__cause__:
        frames += traceback.walk_tb(error.__cause__.__traceback__)
    return "error", type(error).__name__, message, is_refusal, reason, stack_lines(frames)


def stack_lines(frames: Iterable[tuple[FrameType, int]]) -> tuple[str, ...]:
    lines = [
        f'File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}'
        for frame, line in frames
        if not frame.f_code.co_filename.startswith(NOT_THE_STORES)
    ]
    return tuple(dict.fromkeys(lines))[-MAX_FRAMES:]


def plain(value: Any) -> Any:
    """A copy in built-in types. Anything else becomes the set of its description."""
    try:
        return marshal.loads(marshal.dumps(value))
    except ValueError:
        pass
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "keys"):
        return {plain(key): plain(value[key]) for key in value.keys()}  # noqa: SIM118
    return {repr(value)[:200]}
