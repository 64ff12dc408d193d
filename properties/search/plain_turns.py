"""The lines of a plain test that run turns. Such a test imports the scripted LLM."""

import re
from collections.abc import Iterator
from textwrap import indent

from sessionspec.model.features.held_turns import Interrupt
from sessionspec.model.features.turns import Send
from sessionspec.model.text import PLANTED

from ..history.text import unusual_fields
from ..history.violation import Violation

SUBJECTS = "prompt", "calls"


def import_line(violation: Violation) -> str:
    has_scripts = "Round(" in repr(violation.trace)
    return f"from sessionspec.properties.llm import {'Round, ' * has_scripts}ScriptedLLM"


def with_the_llm(body: str, tool: str | None) -> str:
    environment = "unittest.mock.patch.dict(os.environ, llm.environment)"
    return f"with ScriptedLLM({tool!r}) as llm, {environment}:\n{indent(body, '    ')}"


def played(send: Send, statements: list[str]) -> Iterator[str]:
    may_fail = ", contextlib.suppress(Exception)" if send.has_trouble else ""
    yield f"with llm.turn({_arguments(send)}) as turn{may_fail}:"
    yield from (f"    {line}" for line in statements)


def cancelled(op: Interrupt, send: Send, call: str) -> Iterator[str]:
    yield f"with llm.turn({_arguments(send)}, hold={op.within, op.round!r}) as turn:"
    yield f"    task = asyncio.create_task({call.removeprefix('await ')})"
    yield "    await asyncio.to_thread(turn.wait_until_held, 10)"
    yield "    task.cancel()"
    yield "await asyncio.gather(task, return_exceptions=True)"


def _arguments(send: Send) -> str:
    fields = (unusual_fields(round).items() for round in send.script)
    rounds = [f"Round({', '.join(f'{k}={v!r}' for k, v in each)})" for each in fields]
    return repr(send.text) + (f", [{', '.join(rounds)}]" if rounds else "")


def assertion(violation: Violation) -> Iterator[str]:
    """About a request of the last turn."""
    numbered = re.match(r"request (\d+)", violation.question)
    request = f"turn.exchanges[{int(numbered[1]) - 1 if numbered else -1}]"
    if violation.subject == "calls":
        yield f"assert list({request}.prompt) == {request}.paired"
        return
    assert isinstance(violation.right_answer, list)
    due = [PLANTED.findall(line)[-1] for line in violation.right_answer]
    if violation.signature.difference == "missing":
        yield f"assert set({request}.said_in_prompt) >= set({due!r})"
    elif violation.signature.difference == "reordered":
        yield f"assert {request}.said_in_prompt == {due!r}"
    else:
        yield f"assert sorted({request}.said_in_prompt) == {sorted(due)!r}"
