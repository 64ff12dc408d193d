"""Bad input gets a named error and changes nothing; input at a limit is accepted."""

import json

import pytest

from sessionspec.store import (
    ChatGone,
    Handle,
    InvalidInput,
    Message,
    Request,
    RequestConflict,
    RunHoldsNoGrants,
    StaleSnapshot,
    StorageError,
    Store,
    Tokens,
)

LONE = "a\ud800"
MIB = 1024 * 1024
GOOD = Message("user", "fine")


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "store", clock=lambda: 0) as store:
        yield store


@pytest.fixture
def chat(store):
    chat = store.create(affiliation="local")
    store.append(chat, Message("user", "hello"))
    store.record_usage(chat, Request("booked", "m", Tokens(1)))
    return chat


@pytest.fixture
def refused(tmp_path):
    """Check the error, and that every byte in and beside the store is as it was."""

    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def check(error, cause, call, *args, **kwargs):
        before = files()
        with pytest.raises(error, match=cause):
            call(*args, **kwargs)
        assert files() == before

    return check


TEXT_ARGUMENTS = {
    "create": lambda s, c, x: s.create(affiliation=x),
    "owner": lambda s, c, x: s.create(owner=x),
    "chats_of": lambda s, c, x: s.chats_of(x),
    "delete_owner": lambda s, c, x: s.delete_owner(x),
    "search owner": lambda s, c, x: s.search_all("hello", owner=x),
    "set_field": lambda s, c, x: s.set_field(c, x, 1),
    "get_field": lambda s, c, x: s.get_field(c, x),
    "cursor": lambda s, c, x: s.page(x, 1),
    "lookup": lambda s, c, x: s.lookup(x),
    "role": lambda s, c, x: s.append(c, GOOD, Message(x, "")),
    "text": lambda s, c, x: s.append(c, GOOD, Message("user", x)),
    "rewrite": lambda s, c, x: s.rewrite(c, s.snapshot(c), GOOD, Message("user", x)),
    "search": lambda s, c, x: s.search_all(x),
    "grant extension": lambda s, c, x: s.grant(c, x, "local"),
    "grant affiliation": lambda s, c, x: s.grant(c, "shell", x),
    "revoke": lambda s, c, x: s.revoke(c, x, "local"),
    "is_granted": lambda s, c, x: s.is_granted(c, "shell", x),
    "select": lambda s, c, x: s.select(c, x),
    "file name": lambda s, c, x: s.checkpoint(c, {"fine": b"", x: b""}),
    "request id": lambda s, c, x: s.record_usage(c, Request(x, "m", Tokens())),
    "model": lambda s, c, x: s.record_usage(c, Request("r", x, Tokens())),
    "stamp": lambda s, c, x: s.record_usage(c, Request("r", "m", Tokens()), ["fine", x]),
}


@pytest.mark.parametrize("argument", TEXT_ARGUMENTS)
def test_text_must_be_unicode(store, chat, refused, argument):
    call = TEXT_ARGUMENTS[argument]
    refused(InvalidInput, "lone surrogate at index 1", call, store, chat, LONE)
    refused(InvalidInput, "must be a string, not bytes", call, store, chat, b"a")


@pytest.mark.parametrize("field", ["input", "output", "cache_read", "cache_write"])
def test_token_counts(store, chat, refused, field):
    for count in (-1, 10**12 + 1, 2**64, 1.0, float("nan"), True, "1", None):
        request = Request("r", "m", Tokens(**{field: count}))
        refused(InvalidInput, "a token count", store.record_usage, chat, request)
    fresh = store.create()
    store.record_usage(fresh, Request("r", "m", Tokens(**{field: 10**12})))
    assert store.usage(fresh).from_totals == Tokens(**{field: 10**12})


@pytest.mark.parametrize("count", [-1, 1.5, True, "1", 2**64])
def test_other_counts(store, chat, refused, count):
    refused(InvalidInput, "last must", store.read, chat, count)
    refused(InvalidInput, "count must", store.rewind, chat, count)
    refused(InvalidInput, "keep must", store.fork, chat, count)
    refused(InvalidInput, "limit must", store.search, chat, "hello", count)
    refused(InvalidInput, "size must", store.page, None, count)


def test_data_must_read_back_equal(store, chat, refused):
    loop = []
    loop.append(loop)
    for data in (b"", {1}, (1,), {1: 2}, float("nan"), [float("inf")], loop):
        refused(InvalidInput, "not JSON", store.append, chat, GOOD, Message("user", "", data))
        refused(InvalidInput, "not JSON", store.set_field, chat, "name", data)
    for data in ([LONE], {LONE: 1}):
        refused(InvalidInput, "surrogate", store.append, chat, GOOD, Message("user", "", data))


@pytest.mark.parametrize("wrap", [lambda x: [0, x], lambda x: {"a": x}], ids=["list", "dict"])
def test_json_may_nest_exactly_100_deep(store, chat, refused, wrap):
    value = "[{"
    for depth in range(1, 5001):
        value = wrap(value)
        if depth == 100:
            store.append(chat, Message("user", "", value), Message("user", "", [[]] * 500))
            store.set_field(chat, "name", value)
            assert json.dumps(store.get_field(chat, "name")) == json.dumps(value)
        if depth in (101, 900, 5000):
            refused(InvalidInput, "100 levels", store.append, chat, Message("user", "", value))
            refused(InvalidInput, "100 levels", store.set_field, chat, "name", value)


def test_bad_fields_owners_and_pages(store, chat, refused):
    for scope in ("user", "unowned", None, []):
        refused(InvalidInput, "a scope is", store.set_field, chat, "name", 1, scope=scope)
        refused(InvalidInput, "a scope is", store.get_field, chat, "name", scope=scope)
    refused(InvalidInput, "surrogate", store.set_field, chat, "name", [LONE])
    refused(InvalidInput, "32 MiB", store.set_field, chat, "name", " " * (32 * MIB - 1))
    refused(InvalidInput, "not NoneType", store.delete_owner, None)
    refused(InvalidInput, "from 1 to", store.page, None, 0)
    refused(InvalidInput, "so large", store.page, None, 10**5000)


def test_a_message_of_exactly_32_mib_is_accepted(store, chat):
    message = Message("user", " " * (32 * MIB - len("user")))
    store.append(chat, message)
    assert store.read(chat, 1) == [message]


def test_the_size_limit_counts_the_utf8_of_role_text_and_data(store, chat, refused):
    refused(InvalidInput, "32 MiB", store.append, chat, GOOD, Message("u", "é" * 16 * MIB))
    refused(InvalidInput, "32 MiB", store.append, chat, GOOD, Message("", " " * 32 * MIB, 1))


def test_a_query_may_have_exactly_1000_words(store, chat, refused):
    query = " ".join(f"w{number}" for number in range(1000))
    store.append(chat, Message("user", query))
    assert [hit.message.text for hit in store.search_all(query)] == [query]
    refused(InvalidInput, "1,000 words", store.search_all, query + " more")
    refused(InvalidInput, "1,000 words", store.search_all, "a," * 1001)
    assert store.search_all("東" * 10_000) == []
    refused(InvalidInput, "10,000 characters", store.search_all, "東" * 10_001)


@pytest.mark.parametrize(
    "name", ["", ".", "..", "../a", "a/../../b", "a/./b", "a//b", "a/", "..\\a", "C:a", "a\0"]
)
def test_a_file_name_stays_in_its_folder(store, chat, refused, name):
    refused(InvalidInput, "inside its folder", store.checkpoint, chat, {name: b""})


def test_other_bad_checkpoints(store, chat, refused, tmp_path):
    refused(InvalidInput, "inside its folder", store.checkpoint, chat, {str(tmp_path / "a"): b""})
    refused(InvalidInput, "as its folder", store.checkpoint, chat, {"a": b"", "a/b/c": b""})
    refused(InvalidInput, "must be bytes", store.checkpoint, chat, {"a": b"", "b": "text"})


def test_prefixes(store, refused):
    for prefix in ("", "a b", "a/b", "%", "é", "a\n", "a" * 65):
        refused(InvalidInput, "a prefix is", store.create, prefix=prefix)
    for prefix in ("a" * 64, "A-b_1", "_"):
        assert store.create(prefix=prefix).id == f"{prefix}_1"


def test_bad_requests(store, chat, refused):
    book = store.record_usage
    refused(InvalidInput, "a purpose is", book, chat, Request("r", "m", Tokens(), "other"))
    refused(InvalidInput, "not one string", book, chat, Request("r", "m", Tokens()), "message")
    refused(RequestConflict, "booked", book, chat, Request("booked", "m", Tokens(2)))


def test_a_run_takes_no_grant(store, chat, refused):
    refused(RunHoldsNoGrants, "its parent", store.grant, store.spawn(chat), "shell", "local")


def test_a_stale_snapshot(store, chat, refused):
    snapshot = store.snapshot(chat)
    refused(StaleSnapshot, "snapshot", store.rewrite, store.fork(chat), snapshot)
    store.append(chat, GOOD)
    refused(StaleSnapshot, "snapshot", store.rewrite, chat, snapshot)


def uses_of_a_handle(store, chat):
    """Each method that takes a handle, with good values for its other arguments."""
    scope = ("shell", "local")
    return [
        *((method,) for method in (store.info, store.spawn, store.fork, store.delete)),
        *((method,) for method in (store.read, store.snapshot, store.declassify, store.usage)),
        *((method,) for method in (store.usage_events, store.checkpoints, store.selection)),
        *((method, *scope) for method in (store.grant, store.revoke, store.is_granted)),
        (store.clear,),
        (store.count,),
        (store.set_field, "name", 1),
        (store.get_field, "name"),
        (store.append, GOOD),
        (store.rewind, 1),
        (store.rewrite, store.snapshot(chat)),
        (store.checkpoint, {"a": b""}),
        (store.read_checkpoint, "key"),
        (store.select, "model"),
        (store.record_usage, Request("r", "m", Tokens(1))),
    ]


def test_dead_handles(store, chat, refused):
    deleted = store.create()
    store.delete(deleted)
    for dead in (deleted, Handle(chat.id, deleted.incarnation)):
        refused(ChatGone, dead.id, store.search, dead, "hello")
        for method, *args in uses_of_a_handle(store, chat):
            refused(ChatGone, dead.id, method, dead, *args)


def test_a_closed_store(store, chat, refused):
    uses = uses_of_a_handle(store, chat)
    store.close()
    store.close()
    for method, *args in uses:
        refused(StorageError, "closed", method, chat, *args)
    for method in (store.create, store.chats, store.audit, store.spend, store.reset, store.purge):
        refused(StorageError, "closed", method)
    refused(StorageError, "closed", store.search_all, "hello")


def test_what_is_not_a_handle(store, chat, refused):
    for wrong in (store.lookup("nobody"), chat.id, Handle(LONE, "")):
        for method, *args in uses_of_a_handle(store, chat):
            refused(InvalidInput, "handle", method, wrong, *args)


def test_arguments_of_the_wrong_type(store, chat, refused):
    refused(InvalidInput, "Message, not list", store.append, chat, [GOOD])
    refused(InvalidInput, "must be a string", store.create, prefix=2026)
    refused(InvalidInput, "Mapping, not list", store.checkpoint, chat, ["a"])
    refused(InvalidInput, "the key", store.read_checkpoint, chat, [])
    refused(InvalidInput, "Request, not dict", store.record_usage, chat, {})
    refused(InvalidInput, "Tokens, not int", store.record_usage, chat, Request("r", "m", 1))
    refused(InvalidInput, "stamp_on", store.record_usage, chat, Request("r", "m", Tokens()), 1)
    refused(StaleSnapshot, "snapshot", store.rewrite, chat, None)


def test_bad_settings(refused, tmp_path):
    refused(InvalidInput, "clock", Store, tmp_path / "a", clock=0)
    refused(InvalidInput, "timeout", Store, tmp_path / "a", timeout="1")
    with Store(tmp_path / "a", clock=lambda: "noon") as store:
        refused(InvalidInput, "clock", store.create)


def test_odd_paths(store, refused, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    for call in (Store, store.backup):
        for path in (None, 7, f"{tmp_path}/a\0", tmp_path / LONE):
            refused(InvalidInput, "path|NUL", call, path)
        for path in ("a" * 300, "loop/a", "store/sessions.db/a"):
            refused(StorageError, "Errno", call, tmp_path / path)
    refused(StorageError, "No such file", store.backup, tmp_path / "missing" / "a")
    refused(InvalidInput, "overwrites nothing", store.backup, tmp_path / "loop")
    refused(InvalidInput, "its journal", store.backup, tmp_path / "store" / "sessions.db-wal")


@pytest.mark.parametrize("name", ["é" * 128, "/".join(["a" * 200] * 30)], ids=["long", "deep"])
def test_a_file_name_too_long_for_the_disk(store, chat, refused, name):
    refused(InvalidInput, "too long", store.checkpoint, chat, {"fine": b"text", name: b""})


def test_a_clock_in_milliseconds(chat, refused, tmp_path):
    with Store(tmp_path / "store", clock=lambda: 1.8e12) as store:
        refused(InvalidInput, "clock", store.record_usage, chat, Request("r", "m", Tokens(1)))


def test_stamps_may_come_from_an_iterator(store):
    chat = store.create()
    store.record_usage(chat, Request("r", "m", Tokens(1)), iter(["message", "call"]))
    assert [event.stamped_on for event in store.usage_events(chat)] == [None, "message", "call"]
