"""The scripted LLM's HTTP server, which also serves the pages that its tool calls ask for."""

import json
import os
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from itertools import count
from socketserver import ThreadingTCPServer
from typing import Any, Self
from urllib.parse import urlsplit

from attrs import evolve

from sessionspec.model.llm import Exchange, Round, Tokens, ToolCall

from .chat_completions import ChatCompletions
from .messages import Messages
from .responses import Compaction, Responses
from .turn import Hold, Turn
from .wire import Call, Format, Json, NotUnderstood, Request, Response, instance

URL_VARIABLE = "SESSIONSPEC_LLM_URL"
DUMMY_KEY = "sessionspec-dummy-key"
KEY_VARIABLES = ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
LONGEST_WAIT = 15.0  # Seconds, for a turn to reach its hold.
CLOSING_EVENTS = 3  # A stream is held, or breaks off, before its last few.


class ScriptedLLM:
    """`tool` is the name of the runtime's tool that fetches a URL. No other is ever called."""

    def __init__(self, tool: str | None = None) -> None:
        self.tool = tool
        self.problems: list[str] = []  # Why each request that was not understood was not.
        self._turns: list[Turn] = []
        self.requests = 0  # How many it has answered.
        self._lock = threading.Lock()
        self._numbers = count(1)
        self.forget()
        self._server = _Server(self)
        self.origin = f"http://127.0.0.1:{self._server.server_address[1]}"
        self.url = f"{self.origin}/v1"
        self._is_closed = False
        self._listening = threading.Thread(target=self._listen, daemon=True)
        self._listening.start()

    def _listen(self) -> None:
        while not self._is_closed:
            self._server.handle_request()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """A connection wakes the listening thread, which `serve_forever` would leave to a poll."""
        self._is_closed = True
        socket.create_connection(self._server.socket.getsockname()).close()
        self._listening.join()
        self._server.server_close()

    def forget(self) -> None:
        """Drop the responses that a later request could have referred to."""
        responses = Responses()
        self.formats: list[Format] = [
            ChatCompletions(),
            responses,
            Compaction(responses),
            Messages(),
        ]

    @property
    def environment(self) -> dict[str, str]:
        """What points a runtime's clients here, and keeps its real keys from being used."""
        unproxied = ",".join(filter(None, [os.environ.get("NO_PROXY"), "127.0.0.1"]))
        return {
            URL_VARIABLE: self.url,
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_BASE": self.url,
            "ANTHROPIC_BASE_URL": self.origin,
            "ANTHROPIC_API_URL": self.origin,
            **dict.fromkeys(KEY_VARIABLES, DUMMY_KEY),
            "OPENAI_AGENTS_DISABLE_TRACING": "1",  # Traces go to OpenAI whatever the base URL.
            "NO_PROXY": unproxied,
            "no_proxy": unproxied,
        }

    @contextmanager
    def turn(
        self,
        text: str,
        script: Sequence[Round] = (),
        hold: Hold | None = None,
        patience: float | None = None,
    ) -> Iterator[Turn]:
        """Play this script while the block runs. A plain reply follows its last round.

        At `hold` it waits to be released, for at most `patience` seconds.
        """
        turn = Turn(text, script, hold, patience)
        with self._lock:
            self._turns.append(turn)
        try:
            yield turn
        finally:
            with self._lock:
                self._turns.remove(turn)
            turn.release()

    def answer(self, format: Format, request: Request, is_streamed: bool) -> tuple[Turn, Exchange]:
        """Decide what a request gets, and record it under the turn that it belongs to."""
        asked = Exchange(request.prompt, None, offers_tool=self.tool in request.tools)
        with self._lock:
            turn, round = self._turn_of(asked)
            round = None if request.is_for_a_summary else round
            exchange = turn.answer(evolve(asked, round=round, wire=format.name))
            if round is None and len(self._turns) != 1:  # Nobody could say whose bill it is.
                exchange = evolve(exchange, billed=Tokens())
            if exchange.ending == "broken":
                early = format.reported_early(exchange.billed) if is_streamed else Tokens()
                exchange = evolve(exchange, billed=early)
            turn.exchanges.append(exchange)
            self.requests += 1
        return turn, exchange

    def _turn_of(self, request: Exchange) -> tuple[Turn, int | None]:
        """Where two turns of a chat overlap, a request is a step of the one that it shows last."""
        could_be_a_step = request.offers_tool or self.tool is None
        turns = [turn for turn in self._turns if not turn.is_waiting] or self._turns
        turns = sorted(turns, key=lambda turn: turn.position_in(request.prompt), reverse=True)
        for turn in turns if could_be_a_step else ():
            if (round := turn.round_for(request.prompt)) is not None:
                return turn, round
        return (turns[0] if turns else Turn("between turns", ())), None

    def response(self, exchange: Exchange, request: Request, model: str) -> Response:
        text = exchange.said and f"Noted: {exchange.said}."
        if text and request.schema is not None:
            text = json.dumps(instance(request.schema, text))
        calls = [
            Call(call.id, str(self.tool), {"url": f"{self.origin}/pages/{call.word}"})
            for call in exchange.calls
        ]
        return Response(f"scripted{next(self._numbers)}", model, text, calls, exchange.billed)

    def signal(self, name: str) -> None:
        """For the store's process, which waits for "held" and asks for "release" over HTTP."""
        for turn in self._turns[:1]:
            if name == "held":
                turn.wait_until_held(LONGEST_WAIT)
            else:
                turn.release()

    def fetch(self, word: str) -> ToolCall | None:
        """The call whose URL this is, once any hold on it is over. None if its turn has ended."""
        with self._lock:
            found = [(turn, made) for turn in self._turns if (made := turn.note_fetch(word))]
        for turn, (exchange, call) in found:
            if call.word == exchange.calls[0].word:
                turn.pause_at("tool", exchange.round)
            return call
        return None


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, llm: ScriptedLLM) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.llm = llm


class _Handler(BaseHTTPRequestHandler):
    """Each connection serves one request, so that no thread outlives a client that never closes."""

    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError):  # A runtime that is cancelled or killed hangs up.
            self.handle_one_request()

    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        folder, _, word = urlsplit(self.path).path.rpartition("/")
        if folder == "/signals":
            self.server.llm.signal(word)
            self._send(200, "text/plain", word)
        elif folder != "/pages":
            self._turn_down("the scripted LLM has no such endpoint")
        elif (call := self.server.llm.fetch(word)) and not call.fails:
            self._send(200, "text/plain", f"The page says {call.result}.")
        else:
            self._send(404, "text/plain", "There is no such page.")

    def do_POST(self) -> None:
        try:
            content = self._content()
            format = self._format()
            body = json.loads(content)
            request = format.read(body)
        except NotUnderstood as error:
            self._turn_down(str(error))
        except KeyError as error:
            self._turn_down(f"it lacks the field {error}")
        except (AttributeError, TypeError, ValueError) as error:
            self._turn_down(f"it is not in the provider's format ({error})")
        else:
            self._answer(format, body, request)

    def _content(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            length = int(self.headers.get("Content-Length", 0))
            return self._read(length)
        content = b""
        while size := int(self.rfile.readline().partition(b";")[0] or b"0", 16):
            content += self._read(size + 2)[:-2]
        self._read(2)
        return content

    def _read(self, length: int) -> bytes:
        if len(content := self.rfile.read(length)) < length:
            raise ConnectionResetError("the client hung up within its request")
        return content

    def _format(self) -> Format:
        for format in self.server.llm.formats:
            if urlsplit(self.path).path.endswith(format.path):
                return format
        raise NotUnderstood(
            "the scripted LLM speaks only /chat/completions, /responses and /messages"
        )

    def _turn_down(self, cause: str) -> None:
        problem = f"{self.command} {urlsplit(self.path).path}: {cause}"
        self.server.llm.problems.append(problem)
        self._send_json(400, self.server.llm.formats[0].error(400, problem))

    def _answer(self, format: Format, body: Json, request: Request) -> None:
        llm, is_streamed = self.server.llm, bool(body.get("stream"))
        turn, exchange = llm.answer(format, request, is_streamed)
        if exchange.ending in ("error", "overflow"):
            is_overflow = exchange.ending == "overflow"
            status = 400 if is_overflow or turn.is_lasting(exchange) else 500
            self._send_json(status, format.error(status, "a scripted error", is_overflow))
            return
        response = llm.response(exchange, request, str(body.get("model")))
        if is_streamed:
            events = list(format.events(body, response))
            first, rest = "".join(events[:-CLOSING_EVENTS]), "".join(events[-CLOSING_EVENTS:])
        else:
            whole = json.dumps(format.whole(body, response))
            first, rest = whole[:1], whole[1:]
        self._begin(200, "text/event-stream" if is_streamed else "application/json")
        self._write(first)
        if exchange.ending == "broken":
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        turn.pause_at("reply", exchange.round)
        self._write(rest, is_last=True)

    def _send_json(self, status: int, data: Json) -> None:
        self._send(status, "application/json", json.dumps(data))

    def _send(self, status: int, content_type: str, text: str) -> None:
        self._begin(status, content_type)
        self._write(text, is_last=True)

    def _begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        if status >= 500:  # The official clients would otherwise wait half a second to try again.
            self.send_header("Retry-After-Ms", "1")
        self.end_headers()

    def _write(self, text: str, is_last: bool = False) -> None:
        chunk = text.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk) + b"0\r\n\r\n" * is_last)
