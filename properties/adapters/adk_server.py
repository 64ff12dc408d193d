"""Google ADK's `adk api_server`, on SQLite, called as its REST clients call it."""

import importlib
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from .http import ClientError, Server
from .turns import Data

AGENTS = Path(__file__).with_name("adk_agents")
APP, DEFAULT_USER = "assistant", "user"
# What some releases import as they start or in their first run. It is half the cost of a start.
LATE_IMPORTS = (
    "anyio._backends._asyncio",
    "google.adk.evaluation.evaluation_generator",
    "google.adk.models.google_llm",
    "google.adk.workflow._workflow",
    "httpcore",
    "httpcore2",
    "pydantic.v1",
    "uvicorn.protocols.http.auto",
    "uvicorn.protocols.websockets.auto",
)


def _imports(module: str) -> bool:
    with suppress(ImportError):
        return bool(importlib.import_module(module))
    return False


class RunFailed(Exception):
    """The run ended with an event that has an error."""


class ApiServer(Server):
    """A handle is a user and an id. The API has no way to add a message but by a run."""

    preload = (
        "google.adk.cli.cli_tools_click",
        "google.adk.cli.fast_api",
        "google.adk.sessions.sqlite_session_service",
        "uvicorn",
        f"{__package__}.adk_runner",
        *filter(_imports, LATE_IMPORTS),
    )
    ready_path = "/list-apps"
    database = "sessions.db"
    tool = "fetch"
    refusals = (ClientError,)
    field_scopes: ClassVar = {"topic": "chat", "user:profile": "owner", "app:config": "app"}
    policy: ClassVar = {
        "late_write": "refused",  # With a 404.
        "taken_id": "refusal",  # With a 409.
        "field_values": "json",
        "context": "whole",
        "sharing": "threads",  # A server has many clients.
    }

    def command(self, folder: Path, port: int) -> list[str]:
        # The user's own settings could have it send telemetry, or call a real provider.
        os.environ.update(HOME=str(folder), ADK_DISABLE_LOAD_DOTENV="1")
        return [
            *(sys.executable, "-m", "google.adk.cli", "api_server"),
            *("--host=127.0.0.1", f"--port={port}", "--no-reload"),
            f"--session_service_uri=sqlite:///{folder / self.database}",
            "--artifact_service_uri=memory://",
            str(AGENTS),
        ]

    def create(self, chat_id: str) -> Data:
        return self.create_for(DEFAULT_USER, chat_id)

    def create_for(self, owner: str, chat_id: str) -> Data:
        session = self.request("POST", *_sessions_of(owner), json={"sessionId": chat_id})
        return {"id": session["id"], "user": session["userId"]}

    def delete(self, chat: Data) -> None:
        self.request("DELETE", *_path(chat))

    def chats(self) -> list[str]:
        return self.chats_of(DEFAULT_USER)

    def chats_of(self, owner: str) -> list[str]:
        return [session["id"] for session in self.request("GET", *_sessions_of(owner))]

    def send(self, chat: Data, text: str) -> None:
        run = {"appName": APP, "userId": chat["user"], "sessionId": chat["id"]}
        message = {"role": "user", "parts": [{"text": text}]}
        events = self.request("POST", "run", json=run | {"newMessage": message})
        if events and events[-1].get("errorCode"):
            raise RunFailed(f"{events[-1]['errorCode']}: {events[-1].get('errorMessage')}")

    def read(self, chat: Data) -> list[Data]:
        events = (event for event in self._session(chat)["events"] if "content" in event)
        return [{"role": event["author"], "text": _text(event["content"])} for event in events]

    def usage(self, chat: Data) -> Data:
        """ADK keeps no totals. The event of each response has that response's usage."""
        bills = (event.get("usageMetadata", {}) for event in self._session(chat)["events"])
        return {"output": sum(bill.get("candidatesTokenCount", 0) for bill in bills)}

    def set_field(self, chat: Data, name: str, value: Any) -> None:
        self.request("PATCH", *_path(chat), json={"stateDelta": {name: value}})

    def get_field(self, chat: Data, name: str) -> Any:
        return self._session(chat)["state"].get(name)

    def _session(self, chat: Data) -> Any:
        return self.request("GET", *_path(chat))


def _sessions_of(user: str) -> list[str]:
    return ["apps", APP, "users", user, "sessions"]


def _path(chat: Data) -> list[str]:
    return [*_sessions_of(chat["user"]), chat["id"]]


def _text(content: Data) -> str:
    parts = content.get("parts", [])
    results = [part["functionResponse"] for part in parts if "functionResponse" in part]
    texts = [part.get("text", "") for part in parts]
    return "".join([*texts, *(str(result.get("response")) for result in results)])
