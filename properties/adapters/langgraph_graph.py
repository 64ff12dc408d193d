"""Any of LangGraph's checkpoint savers, under a real graph. A thread's id is a handle.

An append is one run of the graph: its input is the batch, but for a final assistant message, which
the node gives as its reply. The selection is set by a subgraph, whose checkpoints have a namespace
of their own. A turn is a run of LangChain's agent, on the same saver. To check your own saver:

    class Mine(Graph):
        def connect(self, folder):
            return MySaver.from_conn_string(str(folder / "checkpoints.db"))
"""

import copy
import inspect
import os
from contextlib import AsyncExitStack, ExitStack
from datetime import datetime
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypedDict

from langchain_core.messages import RemoveMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import add_messages

from .langchain_messages import Data, from_langchain, to_langchain
from .langgraph_items import AsyncItems, Items
from .turns import Runtime, configs

HAS_AGENT = bool(find_spec("langchain_openai") and find_spec("langchain")) and bool(
    find_spec("langchain.agents.middleware")
)
if HAS_AGENT:
    from .langgraph_agent import agent

HAS_INTERRUPTS = bool(find_spec("langgraph.types")) and hasattr(
    import_module("langgraph.types"), "interrupt"
)
if HAS_INTERRUPTS:
    from langgraph.types import Command, interrupt

# Our methods that need one which a saver may lack.
OPTIONAL = {
    "delete": "delete_thread",
    "copy_thread": "copy_thread",
    "prune_to_latest": "prune",
    "prune_whole": "prune",
}


class Conversation(TypedDict, total=False):
    messages: Annotated[list[Any], add_messages]
    selection: str


class Settings(TypedDict, total=False):
    selection: str


class _Graphs(Runtime):
    compound: tuple[str, ...] = ("rewind", "fork", "branch", "redo", "revise", "pause", "resume")
    compound += ("resend", "replace_message")
    policy: ClassVar[Data] = {
        # There is no create: a thread is whatever has been run under its id.
        "late_write": "afresh",
        "late_metadata": "afresh",
        # A message's additional_kwargs are part of the state, which a saver must give back.
        "message_data": "kept",
    }

    saver: Any
    graph: Any
    # A turn that stops in a tool leaves a call with no result, on any saver. LangGraph's manual
    # leaves it to the application to supply one. With that done, what is found is the saver's.
    answers_open_calls = True
    _run_options: Data

    if HAS_AGENT:
        configs = configs("window", "compacted")
        tool = "fetch"

        @cached_property
        def _agent(self) -> Any:
            return agent(self.saver, self.state_schema(), self.turn_config, self.answers_open_calls)

    @staticmethod
    def extensions() -> list[Any]:
        from .langgraph_history import history
        from .langgraph_interrupts import interrupts
        from .langgraph_upkeep import copying, pruning
        from .limits import one_writer

        # Two runs at once each go on from the same checkpoint. The manual calls that double
        # texting, whose handling "is not available in the LangGraph open source framework".
        return [history, one_writer, copying, pruning, *[interrupts] * HAS_INTERRUPTS]

    def connect(self, folder: Path) -> Any:
        """A saver that is ready for use, or a context manager that gives one."""
        raise NotImplementedError(f"{type(self).__name__} must define connect(folder)")

    def state_schema(self) -> type:
        """The graph's state, which has the keys of Conversation."""
        return Conversation

    def create(self, chat_id: str) -> str:
        return chat_id

    def _decline_what_is_missing(self, prefix: str) -> None:
        for ours, theirs in OPTIONAL.items():
            if not _implements(self.saver, prefix + theirs):
                setattr(self, ours, None)

    def _compile(self, saver: Any) -> None:
        # Otherwise the user's settings would send every run to LangSmith.
        for prefix in ("LANGSMITH", "LANGCHAIN"):
            os.environ[f"{prefix}_TRACING_V2"] = "false"
            os.environ.pop(f"{prefix}_TRACING", None)

        settings = StateGraph(Settings)
        settings.add_node("choose", _choose)
        settings.add_edge(START, "choose")
        settings.add_edge("choose", END)

        graph = StateGraph(self.state_schema())
        graph.add_node("reply", _reply)
        graph.add_node("settings", settings.compile())
        graph.add_node("ask", _ask)
        graph.add_node("note", _note)
        nodes = ["reply", "settings", "ask", "note"]
        graph.add_conditional_edges(START, _route, nodes)
        for node in nodes:
            graph.add_edge(node, END)
        self.saver, self.graph = saver, graph.compile(checkpointer=saver)


class Graph(Items, _Graphs):
    """Runs the graph with `invoke`. For a saver that is only in memory, set `close` to None."""

    def __init__(self, folder: Path, **run_options: Any) -> None:
        self._run_options = run_options
        self._exits = ExitStack()
        saver = self.connect(folder)
        if not isinstance(saver, BaseCheckpointSaver):
            saver = self._exits.enter_context(saver)
        self._compile(saver)
        self._decline_what_is_missing(prefix="")

    def close(self) -> None:
        self._exits.close()

    def append(self, chat: str, messages: list[Data]) -> None:
        self.graph.invoke(*_turn(chat, messages), **self._run_options)

    if HAS_AGENT:

        def send(self, chat: str, text: str) -> None:
            run = {"messages": _said(text)}, _thread(chat)
            if self.turn_config.streamed:
                for _ in self._agent.stream(*run, stream_mode="messages", **self._run_options):
                    pass
            else:
                self._agent.invoke(*run, **self._run_options)

    def read(self, chat: str) -> list[Data]:
        return from_langchain(_messages(self._state(chat)))

    def resend(self, chat: str, count: int, messages: list[Data]) -> None:
        self.graph.invoke(
            *_resending(self._state(chat), chat, count, messages), **self._run_options
        )

    def replace_message(self, chat: str, position: int, text: str) -> None:
        self._update(_thread(chat), _edited(self._state(chat), position, text))

    def chat_times(self, chat: str) -> Data:
        return _times(self.saver.get_tuple(_thread(chat)))

    def delete(self, chat: str) -> None:
        self.saver.delete_thread(chat)

    def rewind(self, chat: str, count: int) -> None:
        if removals := _removals(self._state(chat), count):
            self._update(_thread(chat), removals)

    def fork(self, chat: str, keep: int | None, chat_id: str) -> str:
        self._update(_thread(chat_id), _messages(self._state(chat))[:keep])
        return chat_id

    def select(self, chat: str, value: str) -> None:
        self.graph.invoke(*_selecting(chat, value), **self._run_options)

    def selection(self, chat: str) -> Any:
        return self._state(chat).values.get("selection")

    def bookmark(self, chat: str, name: str, text: str) -> None:
        self.graph.invoke({"messages": _said(text)}, _bookmarking(chat, name))

    def bookmarked(self, chat: str) -> dict[str, list[str]]:
        from .langgraph_history import NAMES

        found = {name: self._find(chat, name) for name in NAMES}
        return {name: _texts(self.graph.get_state(at)) for name, at in found.items() if at}

    def branch(self, chat: str, name: str, text: str) -> None:
        self.graph.invoke({"messages": _said(text)}, self._find(chat, name))

    def redo(self, chat: str, name: str, text: str) -> None:
        self.graph.invoke({"messages": _said(text)}, self._find(chat, name, "input"))

    def revise(self, chat: str, name: str, text: str) -> None:
        self._update(self._find(chat, name), _said(text))

    def pause(self, chat: str, question: str, note: str) -> None:
        self.graph.invoke(*_asking(chat, question, note), **self._run_options)

    def resume(self, chat: str, answer: str) -> None:
        self.graph.invoke(Command(resume=answer), _thread(chat), **self._run_options)

    def open_questions(self, chat: str) -> list[str]:
        return _questions(self.graph.get_state(_thread(chat)))

    def copy_thread(self, source: str, chat_id: str) -> str:
        self.saver.copy_thread(source, chat_id)
        return chat_id

    def prune_to_latest(self, chat: str) -> None:
        self.saver.prune([chat], strategy="keep_latest")

    def prune_whole(self, chat: str) -> None:
        self.saver.prune([chat], strategy="delete")

    def _state(self, chat: str) -> Any:
        """What the next turn starts from.

        After a run that was cut short, get_state adds the writes of its finished tasks. Those are
        for resuming it, and by design a new input discards them. A read by id leaves them out.
        """
        state = self.graph.get_state(_thread(chat))
        return self.graph.get_state(state.config) if _is_cut_short(state) else state

    def _find(self, chat: str, name: str, source: str = "loop") -> Any:
        states = list(self.graph.get_state_history(_thread(chat), **_newest_with(name, source)))
        return states[0].config if states else None

    def _update(self, config: Data, messages: list[Any]) -> None:
        self.graph.update_state(config, {"messages": messages}, as_node="reply")


class AsyncGraph(AsyncItems, _Graphs):
    """Runs the graph with `ainvoke`. `connect` may be async, or give an async context manager."""

    def __init__(self, folder: Path, **run_options: Any) -> None:
        self._folder, self._run_options = folder, run_options
        self._exits = AsyncExitStack()

    async def open(self) -> None:
        saver = self.connect(self._folder)
        if inspect.isawaitable(saver):
            saver = await saver
        if not isinstance(saver, BaseCheckpointSaver):
            saver = await self._exits.enter_async_context(saver)
        self._compile(saver)
        self._decline_what_is_missing(prefix="a")

    async def close(self) -> None:
        await self._exits.aclose()

    async def append(self, chat: str, messages: list[Data]) -> None:
        await self.graph.ainvoke(*_turn(chat, messages), **self._run_options)

    if HAS_AGENT:

        async def send(self, chat: str, text: str) -> None:
            run = {"messages": _said(text)}, _thread(chat)
            if self.turn_config.streamed:
                async for _ in self._agent.astream(
                    *run, stream_mode="messages", **self._run_options
                ):
                    pass
            else:
                await self._agent.ainvoke(*run, **self._run_options)

    async def read(self, chat: str) -> list[Data]:
        return from_langchain(_messages(await self._state(chat)))

    async def resend(self, chat: str, count: int, messages: list[Data]) -> None:
        run = _resending(await self._state(chat), chat, count, messages)
        await self.graph.ainvoke(*run, **self._run_options)

    async def replace_message(self, chat: str, position: int, text: str) -> None:
        await self._update(_thread(chat), _edited(await self._state(chat), position, text))

    async def chat_times(self, chat: str) -> Data:
        return _times(await self.saver.aget_tuple(_thread(chat)))

    async def delete(self, chat: str) -> None:
        await self.saver.adelete_thread(chat)

    async def rewind(self, chat: str, count: int) -> None:
        if removals := _removals(await self._state(chat), count):
            await self._update(_thread(chat), removals)

    async def fork(self, chat: str, keep: int | None, chat_id: str) -> str:
        source = await self._state(chat)
        await self._update(_thread(chat_id), _messages(source)[:keep])
        return chat_id

    async def select(self, chat: str, value: str) -> None:
        await self.graph.ainvoke(*_selecting(chat, value), **self._run_options)

    async def selection(self, chat: str) -> Any:
        return (await self._state(chat)).values.get("selection")

    async def bookmark(self, chat: str, name: str, text: str) -> None:
        await self.graph.ainvoke({"messages": _said(text)}, _bookmarking(chat, name))

    async def bookmarked(self, chat: str) -> dict[str, list[str]]:
        from .langgraph_history import NAMES

        found = {name: await self._find(chat, name) for name in NAMES}
        return {name: _texts(await self.graph.aget_state(at)) for name, at in found.items() if at}

    async def branch(self, chat: str, name: str, text: str) -> None:
        await self.graph.ainvoke({"messages": _said(text)}, await self._find(chat, name))

    async def redo(self, chat: str, name: str, text: str) -> None:
        await self.graph.ainvoke({"messages": _said(text)}, await self._find(chat, name, "input"))

    async def revise(self, chat: str, name: str, text: str) -> None:
        await self._update(await self._find(chat, name), _said(text))

    async def pause(self, chat: str, question: str, note: str) -> None:
        await self.graph.ainvoke(*_asking(chat, question, note), **self._run_options)

    async def resume(self, chat: str, answer: str) -> None:
        await self.graph.ainvoke(Command(resume=answer), _thread(chat), **self._run_options)

    async def open_questions(self, chat: str) -> list[str]:
        return _questions(await self.graph.aget_state(_thread(chat)))

    async def copy_thread(self, source: str, chat_id: str) -> str:
        await self.saver.acopy_thread(source, chat_id)
        return chat_id

    async def prune_to_latest(self, chat: str) -> None:
        await self.saver.aprune([chat], strategy="keep_latest")

    async def prune_whole(self, chat: str) -> None:
        await self.saver.aprune([chat], strategy="delete")

    async def _state(self, chat: str) -> Any:
        state = await self.graph.aget_state(_thread(chat))
        return await self.graph.aget_state(state.config) if _is_cut_short(state) else state

    async def _find(self, chat: str, name: str, source: str = "loop") -> Any:
        history = self.graph.aget_state_history(_thread(chat), **_newest_with(name, source))
        states = [state async for state in history]
        return states[0].config if states else None

    async def _update(self, config: Data, messages: list[Any]) -> None:
        await self.graph.aupdate_state(config, {"messages": messages}, as_node="reply")


# LangGraph would take any other annotation of `state` for the node's own schema.
def _route(state: Any, config: RunnableConfig) -> Any:
    return config["configurable"].get("route", "reply")


def _reply(state: Any, config: RunnableConfig) -> Any:
    return {"messages": config["configurable"].get("reply", [])}


def _ask(state: Any) -> Any:
    return {"messages": _said(interrupt(state["messages"][-1].content))}


def _note(state: Any, config: RunnableConfig) -> Any:
    """Only the run that pauses has the note. If this node is run again, it writes none."""
    return {"messages": config["configurable"].get("note", [])}


def _choose(state: Any) -> Any:
    return {"selection": state["selection"]}


def _thread(chat: str, **for_nodes: Any) -> Data:
    return {"configurable": {"thread_id": chat, **for_nodes}}


def _turn(chat: str, messages: list[Data]) -> tuple[Data, Data]:
    """The input and the config of the run that adds these messages."""
    said = to_langchain(messages)
    reply = [said.pop()] if said and said[-1].type == "ai" else []
    return {"messages": said}, _thread(chat, reply=reply)


def _resending(state: Any, chat: str, count: int, messages: list[Data]) -> tuple[Data, Data]:
    """add_messages merges by id: a message whose id the thread has takes that one's place."""
    new, config = _turn(chat, messages)
    return {"messages": _messages(state)[-count:] + new["messages"]}, config


def _edited(state: Any, position: int, text: str) -> list[Any]:
    message = copy.deepcopy(_messages(state)[position])
    message.content = text
    return [message]


def _times(latest: Any) -> Data:
    return (
        {"updated": datetime.fromisoformat(latest.checkpoint["ts"]).timestamp()} if latest else {}
    )


def _selecting(chat: str, value: str) -> tuple[Data, Data]:
    return {"selection": value}, _thread(chat, route="settings")


def _asking(chat: str, question: str, note: str) -> tuple[Data, Data]:
    return {"messages": _said(question)}, _thread(chat, route=["ask", "note"], note=_said(note))


def _questions(state: Any) -> list[str]:
    return [each.value for task in state.tasks for each in task.interrupts]


def _said(text: str) -> list[Any]:
    """As a dict, which is how LangGraph's manual gives a user's message."""
    return [{"role": "user", "content": text}]


def _messages(state: Any) -> list[Any]:
    return list(state.values.get("messages", []))


def _is_cut_short(state: Any) -> bool:
    return bool(getattr(state, "tasks", ()))  # Early releases do not say, nor add the writes.


def _texts(state: Any) -> list[str]:
    return [message.content for message in _messages(state)]


def _removals(state: Any, count: int) -> list[Any]:
    return [RemoveMessage(id=message.id) for message in _messages(state)[::-1][:count]]


def _bookmarking(chat: str, name: str) -> Data:
    """A run's metadata is saved with each of its checkpoints."""
    return {**_thread(chat), "metadata": {"bookmark": name}}


def _newest_with(bookmark: str, source: str) -> Data:
    """The source of a run's first checkpoint is "input", and that of its others is "loop"."""
    return {"filter": {"bookmark": bookmark, "source": source}, "limit": 1}


def _implements(saver: Any, method: str) -> bool:
    return getattr(type(saver), method, None) is not getattr(BaseCheckpointSaver, method, None)
