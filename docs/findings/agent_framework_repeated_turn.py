"""agent-framework-core: a turn that has the same words as the one before it is not stored.

The messages of a run on Chat Completions have no ids, and FileHistoryProvider takes equal ones for
a save that was repeated. Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import json
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import uuid4

from agent_framework import Agent, FileHistoryProvider
from agent_framework.openai import OpenAIChatCompletionClient
from openai import AsyncOpenAI, DefaultAsyncHttpxClient


class SaysAdded(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant", "content": "Added."}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        reply = {"id": uuid4().hex, "created": 0, "model": "gpt-4o", "choices": [choice]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


async def main(folder: str) -> bool:
    llm = HTTPServer(("127.0.0.1", 0), SaysAdded)
    threading.Thread(target=llm.serve_forever, daemon=True).start()
    openai = AsyncOpenAI(
        base_url=f"http://127.0.0.1:{llm.server_port}",
        api_key="unused",
        http_client=DefaultAsyncHttpxClient(trust_env=False),
    )
    provider = FileHistoryProvider(folder)
    client = OpenAIChatCompletionClient(model="gpt-4o", async_client=openai)
    agent = Agent(client=client, context_providers=[provider])
    session = agent.create_session(session_id="chat_1")
    for _ in range(2):
        await agent.run("One more, please.", session=session)

    texts = [message.text for message in await provider.get_messages("chat_1")]
    print("after two turns:", texts)
    return len(texts) != 4


with tempfile.TemporaryDirectory() as folder:
    sys.exit(asyncio.run(main(folder)))
