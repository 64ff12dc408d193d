"""The scripted LLM: a provider on loopback that plays each turn's script, and records its requests.

with ScriptedLLM(tool="fetch") as llm:
    os.environ.update(llm.environment)
    with llm.turn("hello", [Round(tools=("fails",))]) as turn:
        runtime.send(chat, turn.text)
    print(turn.exchanges)
"""

from sessionspec.model.llm import Round

from .server import ScriptedLLM

__all__ = ["Round", "ScriptedLLM"]
