"""What the adapters that run a framework's own loop have in common: configs, a tool and clients."""

import asyncio
import importlib
import os
from abc import ABCMeta
from typing import Any, Literal, NamedTuple
from urllib.request import ProxyHandler, build_opener

Data = dict[str, Any]
History = Literal["whole", "window", "pinned", "compacted"]

MODEL = "gpt-4o"
INSTRUCTIONS = "Answer the user."
# In messages. A turn with a tool call has four or more, so the window's edge falls inside turns.
WINDOW = 4
CONTEXT = {"whole": "whole", "window": "recent", "pinned": "recent", "compacted": "summarised"}


class Config(NamedTuple):
    streamed: bool = False
    history: History = "whole"  # How much of a chat the framework is told to send.


def configs(*histories: History) -> dict[str, Data]:
    """Plain and streamed: with the whole history, and with each of these."""
    named: dict[str, Data] = {"plain": {}, "streamed": {"streamed": True}}
    for history in histories:
        named[history] = {"history": history}
        named[f"streamed-{history}"] = {"streamed": True, "history": history}
    return named


class _TakesConfig(ABCMeta):
    """Takes a config's arguments, so that a subclass's constructor needs only the folder."""

    def __call__(
        cls, *arguments: Any, streamed: bool = False, history: History = "whole", **others: Any
    ) -> Any:
        adapter = super().__call__(*arguments, **others)
        adapter.turn_config = Config(streamed, history)
        if getattr(adapter, "send", None):
            adapter.policy = {"context": CONTEXT[history], **adapter.policy}
        return adapter


class Runtime(metaclass=_TakesConfig):
    turn_config = Config()


def fetch(url: str) -> str:
    """Get a page.

    Args:
        url: The page's address.
    """
    with build_opener(ProxyHandler({})).open(url) as page:
        return str(page.read().decode())


async def fetch_async(url: str) -> str:
    """Get a page.

    Args:
        url: The page's address.
    """
    return await asyncio.to_thread(fetch, url)


def preload(*modules: str) -> None:
    """Import what a framework would in its first turn, which each new host would pay for again."""
    for module in modules:
        importlib.import_module(module)


def llm_url() -> str:
    return os.environ["SESSIONSPEC_LLM_URL"]


def client_options(http_client: Any) -> Data:
    """For a client of OpenAI or Anthropic, given its class of HTTP client.

    It does not retry, so the framework meets each error. The scripted LLM is plain HTTP on
    loopback, and loading certificates for it would cost more than a turn does.
    """
    return {
        "base_url": llm_url(),
        "api_key": "unused",
        "max_retries": 0,
        "http_client": http_client(verify=False, trust_env=False),
    }
