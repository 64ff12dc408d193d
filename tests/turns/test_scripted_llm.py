"""The scripted LLM, as the providers' own clients see it. They validate every response strictly."""

import json
import socket
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import NamedTuple

import pydantic
import pytest

from sessionspec.model.llm import PromptMessage, Tokens
from sessionspec.properties.llm import Round, ScriptedLLM

SCHEMA = {"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]}
STRICT = {"api_key": "dummy", "_strict_response_validation": True}


@pytest.fixture(autouse=True, scope="module")
def _clients():
    """They take 70 MB. Imported on collection, they would slow each fork of every other test."""
    global anthropic, openai
    anthropic, openai = import_module("anthropic"), import_module("openai")


class Got(NamedTuple):
    text: str | None
    calls: list  # Of an id and a URL.
    tokens: Tokens
    items: list  # To put in the next request.


class ChatCompletions:
    def __init__(self, llm, is_streamed):
        self.client, self.is_streamed = openai.OpenAI(base_url=llm.url, **STRICT), is_streamed

    def ask(self, items):
        tool = {"type": "function", "function": {"name": "fetch", "parameters": SCHEMA}}
        arguments = {"model": "m", "messages": items, "tools": [tool]}
        if self.is_streamed:
            options = {"stream_options": {"include_usage": True}}
            with self.client.chat.completions.stream(**arguments, **options) as stream:
                whole = stream.get_final_completion()
        else:
            whole = self.client.chat.completions.create(**arguments)
        message, usage = whole.choices[0].message, whole.usage
        calls = [(c.id, json.loads(c.function.arguments)["url"]) for c in message.tool_calls or ()]
        cached = usage.prompt_tokens_details.cached_tokens
        tokens = Tokens(usage.prompt_tokens - cached, usage.completion_tokens, cached)
        return Got(message.content, calls, tokens, [message.model_dump(exclude_none=True)])

    def result(self, call, text):
        return {"role": "tool", "tool_call_id": call, "content": text}


class Responses(ChatCompletions):
    def ask(self, items):
        tool = {"type": "function", "name": "fetch", "parameters": SCHEMA, "strict": False}
        arguments = {"model": "m", "input": items, "tools": [tool]}
        if self.is_streamed:
            with self.client.responses.stream(**arguments) as stream:
                deltas = [e.delta for e in stream if e.type == "response.output_text.delta"]
                whole = stream.get_final_response()
            assert "".join(deltas) == whole.output_text
        else:
            whole = self.client.responses.create(**arguments)
        called = [item for item in whole.output if item.type == "function_call"]
        calls = [(item.call_id, json.loads(item.arguments)["url"]) for item in called]
        cached = whole.usage.input_tokens_details.cached_tokens
        tokens = Tokens(whole.usage.input_tokens - cached, whole.usage.output_tokens, cached)
        items = [item.model_dump(exclude_none=True, warnings=False) for item in whole.output]
        return Got(whole.output_text or None, calls, tokens, items)

    def result(self, call, text):
        return {"type": "function_call_output", "call_id": call, "output": text}


class Messages:
    def __init__(self, llm, is_streamed):
        self.client = anthropic.Anthropic(base_url=llm.origin, **STRICT)
        self.is_streamed = is_streamed

    def ask(self, items):
        tool = {"name": "fetch", "input_schema": SCHEMA}
        arguments = {"model": "m", "max_tokens": 99, "messages": items, "tools": [tool]}
        if self.is_streamed:
            with self.client.messages.stream(**arguments) as stream:
                whole = stream.get_final_message()
        else:
            whole = self.client.messages.create(**arguments)
        text = next((block.text for block in whole.content if block.type == "text"), None)
        calls = [(b.id, b.input["url"]) for b in whole.content if b.type == "tool_use"]
        usage = whole.usage
        tokens = Tokens(usage.input_tokens, usage.output_tokens, usage.cache_read_input_tokens)
        return Got(text, calls, tokens, [{"role": "assistant", "content": whole.content}])

    def result(self, call, text):
        block = {"type": "tool_result", "tool_use_id": call, "content": text}
        return {"role": "user", "content": [block]}


@pytest.fixture(scope="module")
def llm():
    with ScriptedLLM(tool="fetch") as llm:
        yield llm


@pytest.fixture(scope="module", params=[False, True], ids=["whole", "streamed"])
def is_streamed(request):
    return request.param


@pytest.fixture(scope="module", params=[ChatCompletions, Responses, Messages])
def client(request, llm, is_streamed):
    return request.param(llm, is_streamed)


def user(text):
    return {"role": "user", "content": text}


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        return page.read().decode()


def run_turn(client, text):
    items, responses = [user(text)], []
    while not responses or responses[-1].calls:
        responses.append(got := client.ask(items))
        items += got.items + [client.result(call, fetch(url)) for call, url in got.calls]
    return responses


def test_rounds_of_calls_and_a_reply(llm, client):
    script = [
        Round(("works", "works"), speaks=True, cached=30),
        Round(("works",), input=7, output=3),
    ]
    with llm.turn("one", script) as turn:
        responses = run_turn(client, turn.text)
    first, second, last = turn.exchanges
    assert [each.round for each in turn.exchanges] == [0, 1, 2]
    bill = [Tokens(100, 10, 30), Tokens(7, 3), Tokens(100, 10)]
    assert [got.tokens for got in responses] == [each.billed for each in turn.exchanges] == bill
    assert [got.text for got in responses] == [
        f"Noted: {first.said}.",
        None,
        f"Noted: {last.said}.",
    ]
    calls = first.calls + second.calls
    assert len(calls) == 3 and all(call.was_made for call in calls)
    roles = ["user", "assistant", "tool", "tool", "assistant", "tool"]
    assert [message.role for message in last.prompt] == roles
    assert [id for message in last.prompt for id in message.calls] == [call.id for call in calls]
    assert [m.answers for m in last.prompt if m.answers] == [call.id for call in calls]
    assert {first.said, *(call.result for call in calls)} < last.words


def test_a_tool_that_fails(llm, client):
    with llm.turn("one", [Round(("fails",))]) as turn, pytest.raises(urllib.error.HTTPError):
        run_turn(client, turn.text)


def test_the_client_retries_an_error_that_comes_once(llm, client):
    with llm.turn("one", [Round(error="once")]) as turn:
        run_turn(client, turn.text)
    assert [(each.round, each.ending) for each in turn.exchanges] == [(0, "error"), (0, "answered")]


@pytest.mark.parametrize(("error", "then"), [("lasting", "error"), ("overflow", "answered")])
def test_an_error_that_the_client_raises(llm, client, error, then):
    refused = openai.BadRequestError, anthropic.BadRequestError
    with llm.turn("one", [Round(error=error)]) as turn:
        with pytest.raises(refused, match=r"scripted|context length|too long"):
            run_turn(client, turn.text)
        try:
            run_turn(client, turn.text)
        except refused:
            assert error == "lasting"
    assert turn.exchanges[-1].ending == then


def test_a_response_that_breaks_off(llm, client, monkeypatch):
    monkeypatch.setattr(client.client, "max_retries", 0)
    with llm.turn("one", [Round(error="broken-stream")]) as turn:
        with pytest.raises(Exception, match=r"Connection error|incomplete chunked read"):
            run_turn(client, turn.text)
        run_turn(client, turn.text)
    broken, whole = turn.exchanges
    assert (broken.ending, whole.ending) == ("broken", "answered") and broken.said != whole.said
    tells_early = isinstance(client, Messages) and client.is_streamed
    assert broken.billed == (Tokens(100, 1) if tells_early else Tokens())


@pytest.mark.parametrize("hold", [("tool", 0), ("reply", 1)])
def test_another_turn_runs_while_one_is_held(llm, client, hold):
    with ThreadPoolExecutor() as pool, llm.turn("one", [Round(("works",))], hold) as held:
        running = pool.submit(run_turn, client, held.text)
        assert held.is_held.wait(30)
        with llm.turn("two") as other:
            run_turn(client, f"{held.text} {other.text}")
        assert not running.done()
        held.release()
        assert len(running.result()) == 2
    assert [each.round for each in held.exchanges + other.exchanges] == [0, 1, 0]


def test_a_title_and_a_summary_are_no_steps_and_are_billed(llm):
    client = ChatCompletions(llm, False)
    with llm.turn("one", [Round(("works",))]) as turn:
        client.client.chat.completions.create(model="m", messages=[user(f"Title: {turn.text}")])
        *_, reply = run_turn(client, turn.text)
        summary = client.ask([user(turn.text), *reply.items, user("Summarise.")])
    assert [each.round for each in turn.exchanges] == [None, 0, 1, None]
    assert summary.tokens == turn.exchanges[-1].billed != Tokens() and not summary.calls


def test_a_request_between_turns_is_free(llm, client):
    assert client.ask([user("anyone there?")]).tokens == Tokens()


def test_a_stream_tells_its_usage_only_when_asked(llm):
    client = ChatCompletions(llm, True).client
    with llm.turn("one") as turn:
        chunks = client.chat.completions.create(model="m", messages=[user(turn.text)], stream=True)
        assert not any(chunk.usage for chunk in chunks)


def test_a_request_for_json_gets_json(llm):
    class Summary(pydantic.BaseModel):
        summary: str
        topics: list[str] | None

    client = ChatCompletions(llm, False).client
    with llm.turn("one") as turn:
        got = client.responses.parse(model="m", input="Summarise.", text_format=Summary)
    assert turn.exchanges[0].said in got.output_parsed.summary


def test_a_response_stands_for_all_that_came_before_it(llm):
    client = Responses(llm, False).client
    first = client.responses.create(model="m", input="hello", instructions="old")
    with llm.turn("one") as turn:
        client.responses.create(model="m", input="more", previous_response_id=first.id)
        client.responses.create(
            model="m", input=[{"type": "item_reference", "id": first.output[0].id}]
        )
    reply = PromptMessage("assistant", first.output_text)
    continued = PromptMessage("user", "hello"), reply, PromptMessage("user", "more")
    assert [each.prompt for each in turn.exchanges] == [continued, (reply,)]


def test_a_compacted_history_is_a_summary(llm):
    client = Responses(llm, False).client
    with llm.turn("one") as turn:
        compacted = client.responses.compact(model="m", input=turn.text)
        client.responses.create(model="m", input=compacted.output)
    summary, later = turn.exchanges
    assert summary.round is None and later.words == {summary.said}
    assert compacted.usage.input_tokens == summary.billed.input > 0


def test_the_usual_variables_lead_here(llm, monkeypatch):
    for name, value in llm.environment.items():
        monkeypatch.setenv(name, value)
    assert str(openai.OpenAI().base_url) == f"{llm.url}/"
    assert str(anthropic.Anthropic().base_url).rstrip("/") == llm.origin
    assert "dummy" in openai.OpenAI().api_key and "dummy" in anthropic.Anthropic().api_key


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/embeddings", {}, "speaks only"),
        ("/chat/completions", {}, "lacks the field 'messages'"),
        ("/chat/completions", {"messages": [{"role": "robot"}]}, "the role 'robot'"),
        ("/messages", {"messages": 3}, "not in the provider's format"),
        ("/responses", {"input": "x", "conversation": "c"}, "names a conversation"),
        ("/responses", {"input": "x", "previous_response_id": "r"}, "refers to 'r'"),
    ],
)
def test_a_request_that_is_not_understood_has_its_cause_recorded(llm, path, body, cause):
    with pytest.raises(urllib.error.HTTPError, match="400"):
        fetch(urllib.request.Request(llm.url + path, json.dumps(body).encode()))
    problem = llm.problems.pop()
    assert cause in problem and path in problem and not llm.problems


def test_a_client_that_dies_within_its_request_is_no_problem(llm):
    with socket.create_connection(("127.0.0.1", int(llm.origin.rpartition(":")[2]))) as client:
        client.sendall(b"POST /v1/responses HTTP/1.1\r\nContent-Length: 99\r\n\r\n{")
        client.shutdown(socket.SHUT_WR)
        assert client.recv(1) == b""
    assert not llm.problems
