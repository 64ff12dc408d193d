"""Time the store beside OpenAI's SQLiteSession and Hermes's SessionDB, and as it grows.

    python benchmarks/store_speed.py --openai-python PYTHON --hermes-python PYTHON
    python benchmarks/store_speed.py --only release --release-python PYTHON
    python benchmarks/store_speed.py --only backup

Each contender runs in a process of its own, because the peers' pins conflict. They take turns,
round by round, so a change in the machine's load falls on all alike. Compare ratios only.
"""

import argparse
import asyncio
import json
import os
import platform
import random
import resource
import sqlite3
import string
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib.metadata import distributions
from itertools import accumulate, islice
from pathlib import Path
from statistics import median
from typing import Any

MESSAGE_BYTES = 216
CHAT_LENGTH = 100
RESIDENT_CHATS = 10  # Kept throughout the comparison, so that no delete empties a database.
READS = 10
PURGES = 3
SLOWER = 1.1  # The most that an operation may cost, over its cost in an earlier release.
FLAT = 1.5  # The most that ten times the data may multiply an operation's cost by.
LINEAR = 10 * FLAT
JOURNALS = ("rollback", "wal")
BACKUP_SIZES = (20, 200)  # Megabytes of messages, and as many again in one checkpoint's file.

# Chats, and messages in each: the small store, then the large one.
GROWTH = {
    "10,000 to 100,000 messages": ((100, 100), (1_000, 100)),
    "1,000 to 10,000 chats": ((1_000, 1), (10_000, 1)),
}

Samples = defaultdict[str, list[float]]


def texts() -> Iterator[str]:
    """The same endless messages on every call, with words in Zipf's distribution."""
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(5000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    while True:
        yield " ".join(rng.choices(words, cum_weights=weights, k=55))[:MESSAGE_BYTES]


def japanese() -> Iterator[str]:
    """As many bytes, in a script whose every character is indexed."""
    rng = random.Random(0)
    characters = [*map(chr, range(0x3041, 0x3094)), "、", "。", *map(chr, range(0x4E00, 0x5600))]
    weights = list(accumulate(1 / rank for rank in range(10, len(characters) + 10)))
    while True:
        yield "".join(rng.choices(characters, cum_weights=weights, k=MESSAGE_BYTES // 3))


@contextmanager
def timed(
    samples: Samples, name: str, clock: Callable[[], float] = time.perf_counter
) -> Iterator[None]:
    start = clock()
    yield
    samples[name].append((clock() - start) * 1000)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)


def verdict(ratio: float, limit: float) -> list[str]:
    return [f"{ratio:.2f}", f"at most {limit:g}: {'met' if ratio <= limit else 'MISSED'}"]


# The contenders. Only OpenAI's is asynchronous; awaiting the others adds no trip through the loop.


class Ours:
    package = "sessionspec"

    def __init__(self, folder: Path) -> None:
        from sessionspec.store import Message, Store

        self.message = Message
        self.store = Store(folder, wal=True)

    async def start(self, name: str) -> sqlite3.Connection:
        self.chat = self.store.create()
        return self.store._db

    async def append(self, text: str) -> None:
        self.store.append(self.chat, self.message("user", text))

    async def read(self) -> Any:
        return self.store.read(self.chat)

    async def delete(self) -> None:
        self.store.delete(self.chat)


class OpenAI:
    package = "openai-agents"

    def __init__(self, folder: Path) -> None:
        self.path = folder / "sessions.db"
        self.session: Any = None
        # It opens a connection per thread. With one thread, the one we check is the one it uses.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))

    async def start(self, name: str) -> sqlite3.Connection:
        from agents import SQLiteSession

        previous, self.session = self.session, SQLiteSession(name, self.path)
        connection = await asyncio.to_thread(self.session._get_connection)
        if previous is not None:
            previous.close()  # Only now: closing the last connection would remove the WAL.
        return connection

    async def append(self, text: str) -> None:
        await self.session.add_items([{"role": "user", "content": text}])

    async def read(self) -> Any:
        return await self.session.get_items()

    async def delete(self) -> None:
        await self.session.clear_session()


class Hermes:
    package = "hermes-agent"

    def __init__(self, folder: Path) -> None:
        from hermes_state import SessionDB

        self.db = SessionDB(folder / "state.db")

    async def start(self, name: str) -> sqlite3.Connection:
        self.chat = self.db.create_session(name, "cli")
        return self.db._conn

    async def append(self, text: str) -> None:
        self.db.append_message(self.chat, "user", text)

    async def read(self) -> Any:
        return self.db.get_messages(self.chat)

    async def delete(self) -> None:
        self.db.delete_session(self.chat)


CONTENDERS: dict[str, Callable[[Path], Ours | OpenAI | Hermes]] = {
    "ours": Ours,
    "OpenAI": OpenAI,
    "Hermes": Hermes,
}


async def serve(name: str, folder: Path) -> None:
    """Introduce a contender in a line of JSON, then answer each line of input with a round."""
    contender, source = CONTENDERS[name](folder), texts()

    async def fill(chat: str, samples: Samples) -> None:
        connection = await contender.start(chat)
        pragmas = "SELECT * FROM pragma_journal_mode, pragma_synchronous"
        if (found := tuple(connection.execute(pragmas).fetchone())) != ("wal", 2):
            sys.exit(f"{name} is not on WAL with synchronous=FULL: {found}")
        for text in islice(source, CHAT_LENGTH):
            with timed(samples, "append"):
                await contender.append(text)

    for number in range(RESIDENT_CHATS):
        await fill(f"resident-{number}", defaultdict(list))
    release = next((found.version for found in distributions(name=contender.package)), "source")
    print(json.dumps([contender.package, release, sqlite3.sqlite_version]))
    for number, _ in enumerate(sys.stdin):
        samples: Samples = defaultdict(list)
        await fill(f"chat-{number}", samples)
        for _ in range(READS):
            with timed(samples, "read 100"):
                messages = await contender.read()
            if len(messages) != CHAT_LENGTH:
                sys.exit(f"{name} read {len(messages)} messages of {CHAT_LENGTH}")
        with timed(samples, "delete 100"):
            await contender.delete()
        print(json.dumps(samples))


@contextmanager
def worker(name: str, python: str, folder: Path) -> Iterator[tuple[list[str], Callable[[], Any]]]:
    """A contender's introduction, and a function that has it play a round."""
    folder.mkdir()
    quiet = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "OTEL_SDK_DISABLED": "true", "DO_NOT_TRACK": "1"}
    with subprocess.Popen(
        [python, "-u", __file__, "--serve", name, "--scratch", folder],
        env={**os.environ, **quiet, "HERMES_HOME": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def answer() -> Any:
            line = process.stdout and process.stdout.readline()
            return json.loads(line) if line else sys.exit(f"{name} stopped under {python}")

        def play() -> Any:
            print(file=process.stdin, flush=True)
            return answer()

        yield answer(), play


def compare(pythons: dict[str, str], scratch: Path, rounds: int) -> None:
    samples: dict[str, Samples] = {name: defaultdict(list) for name in pythons}
    about, play = {}, {}
    with ExitStack() as stack:
        for name, python in pythons.items():
            about[name], play[name] = stack.enter_context(worker(name, python, scratch / name))
        rng = random.Random(0)
        for _ in range(rounds):
            for name in rng.sample(list(pythons), len(pythons)):
                for operation, times in play[name]().items():
                    samples[name][operation] += times
    ms = {name: {op: median(times) for op, times in samples[name].items()} for name in pythons}
    table(
        "Beside other stores (WAL, synchronous=FULL)",
        ["Store", "Version", "SQLite", *ms["ours"]],
        ([*about[name], *(f"{cost:.3f}" for cost in ms[name].values())] for name in pythons),
    )
    targets = [*((operation, "Hermes") for operation in ms["ours"]), ("read 100", "OpenAI")]
    table(
        "Our time over theirs",
        ["Operation", "Peer", "Ratio", "Target"],
        (
            [
                op,
                peer,
                *(verdict(ms["ours"][op] / ms[peer][op], 1) if peer in ms else ["", "not run"]),
            ]
            for op, peer in targets
        ),
    )


def furnish(folder: Path, chats: int, length: int) -> None:
    from sessionspec.store import Message, Store

    source = texts()
    with Store(folder) as store:
        store._run("PRAGMA synchronous = OFF")  # For this connection only, which is not timed.
        for _ in range(chats):
            chat = store.create()
            store.append(chat, *(Message("user", text) for text in islice(source, length)))
            store.grant(chat, "shell", "local")
    os.sync()


def exercise(
    store: Any,
    messages: Iterator[Any],
    samples: Samples,
    clock: Callable[[], float] = time.perf_counter,
) -> None:
    """One chat's life."""
    with timed(samples, "create", clock):
        chat = store.create()
    store.grant(chat, "shell", "local")
    store.append(chat, *islice(messages, CHAT_LENGTH - READS))
    for message in islice(messages, READS):
        with timed(samples, "append", clock):
            store.append(chat, message)
    for _ in range(READS):
        with timed(samples, "read 100", clock):
            store.read(chat)
        with timed(samples, "grant check", clock):
            store.is_granted(chat, "shell", "local")
    with timed(samples, "delete 100", clock):
        store.delete(chat)


def serve_build(journal: str, folder: Path) -> None:
    """As `serve`, for every operation of whichever release this interpreter has, in CPU time."""
    from sessionspec.store import Message, Store

    furnish(folder, 100, CHAT_LENGTH)
    messages = (Message("user", text) for text in texts())
    unspaced = (Message("user", text) for text in japanese())
    rare_word = min(next(texts()).split()[:-1], key=" ".join(islice(texts(), 1000)).count)
    print(json.dumps([]))
    for _ in sys.stdin:
        samples: Samples = defaultdict(list)
        with Store(folder, wal=journal == "wal") as store:
            for kept in (defaultdict(list), samples, samples, samples):  # The first warms up.
                exercise(store, messages, kept, time.process_time)
            chat = store.create()
            for message in islice(unspaced, READS):
                with timed(samples, "append Japanese", time.process_time):
                    store.append(chat, message)
                with timed(samples, "search", time.process_time):
                    store.search_all(rare_word)
            store.delete(chat)
            with timed(samples, "purge", time.process_time):
                store.purge()
        for _ in range(READS):
            with timed(samples, "clean open", time.process_time):
                store = Store(folder, wal=journal == "wal")
            store.close()
        print(json.dumps(samples))


def compare_releases(release_python: str, scratch: Path, rounds: int, journal: str) -> None:
    pythons = {"release": release_python, "ours": sys.executable}
    samples: dict[str, Samples] = {name: defaultdict(list) for name in pythons}
    with ExitStack() as stack:
        play = {
            name: stack.enter_context(worker(journal, python, scratch / f"{name}-{journal}"))[1]
            for name, python in pythons.items()
        }
        rng = random.Random(0)
        for _ in range(rounds):
            for name in rng.sample(list(pythons), len(pythons)):
                for operation, times in play[name]().items():
                    samples[name][operation].append(median(times))
    rows = []
    for operation in samples["ours"]:
        then, now = (samples[name][operation] for name in pythons)
        # Round by round, since even CPU time drifts with the machine's load.
        ratio = median(ours / theirs for theirs, ours in zip(then, now, strict=True))
        costs = f"{median(then):.3f}", f"{median(now):.3f}"
        rows.append([operation, *costs, *verdict(ratio, SLOWER)])
    title = f"Beside an earlier release ({journal}, 10,000 messages, CPU time)"
    table(title, ["Operation", "Release", "Ours", "Ratio", "Target"], rows)


def grow(title: str, scratch: Path, rounds: int, wal: bool) -> None:
    """Time each operation in a small store and in one ten times its size, by turns."""
    from sessionspec.store import Message, Store

    folders = [scratch / f"{chats}x{length}" for chats, length in GROWTH[title]]
    for folder, size in zip(folders, GROWTH[title], strict=True):
        furnish(folder, *size)
    samples: dict[Path, Samples] = {folder: defaultdict(list) for folder in folders}
    messages = (Message("user", text) for text in texts())

    with ExitStack() as stack:
        stores = {folder: stack.enter_context(Store(folder, wal=wal)) for folder in folders}
        for _ in range(rounds):
            for folder in folders:
                exercise(stores[folder], messages, samples[folder])
        for _ in range(PURGES):
            for folder in folders:
                exercise(stores[folder], messages, defaultdict(list))
                with timed(samples[folder], "purge"):
                    stores[folder].purge()
    for _ in range(rounds):
        for folder in folders:
            with timed(samples[folder], "clean open"):
                store = Store(folder, wal=wal)
            store.close()

    rows = []
    for operation in samples[folders[0]]:
        small, large = (median(samples[folder][operation]) for folder in folders)
        limit = LINEAR if operation == "purge" else FLAT
        rows.append([operation, f"{small:.3f}", f"{large:.3f}", *verdict(large / small, limit)])
    journal = "WAL" if wal else "rollback journal"
    table(f"From {title} ({journal})", ["Operation", "Small", "Large", "Ratio", "Target"], rows)


def serve_backup(folder: Path) -> None:
    """Back up a store, restore it elsewhere, and print the peak memory after each step."""
    from sessionspec.store import Store

    def peak_megabytes() -> float:
        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6

    (restored := folder / "restored").mkdir()
    with Store(folder) as store:
        store.backup(restored / "sessions.db")
    figures = [(restored / "sessions.db").stat().st_size / 1e6, peak_megabytes()]
    Store(restored).close()
    print(json.dumps([*figures, peak_megabytes()]))


def weigh_backups(scratch: Path) -> None:
    from sessionspec.store import Store

    rows = []
    for megabytes in BACKUP_SIZES:
        folder = scratch / f"backup-{megabytes}"
        furnish(folder, megabytes * 15, CHAT_LENGTH)
        with Store(folder) as store:
            key = store.checkpoint(store.create(), {"large": b""})
        # A child starts with its parent's peak, so the content must never be in our memory.
        os.truncate(folder / key / "large", megabytes * 10**6)
        command = [sys.executable, __file__, "--serve", "backup", "--scratch", str(folder)]
        rows.append([f"{each:.0f}" for each in json.loads(subprocess.check_output(command))])
    table("A backup, in MB", ["Its size", "Peak memory", "With its restore"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--openai-python", help="an interpreter that has openai-agents")
    parser.add_argument("--hermes-python", help="an interpreter that has hermes-agent")
    parser.add_argument("--release-python", help="an interpreter that has an earlier release")
    parser.add_argument(
        "--scratch", type=Path, default=Path.cwd(), help="a folder on real disk (default: here)"
    )
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--only", choices=["peers", "growth", "release", "backup"])
    parser.add_argument("--wal", action="store_true", help="measure growth on WAL")
    parser.add_argument(
        "--serve", choices=[*CONTENDERS, *JOURNALS, "backup"], help=argparse.SUPPRESS
    )
    args = parser.parse_args()
    if args.serve in JOURNALS:
        serve_build(args.serve, args.scratch)
        return
    if args.serve == "backup":
        serve_backup(args.scratch)
        return
    if args.serve:
        asyncio.run(serve(args.serve, args.scratch))
        return
    if args.only == "release" and not args.release_python:
        parser.error("--only release needs --release-python")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    print(
        f"Median ms over {args.rounds} rounds, {MESSAGE_BYTES}-byte messages."
        f" {platform.system()} {platform.machine()}, {os.cpu_count()} cores,"
        f" Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}."
    )
    pythons = {"ours": sys.executable, "OpenAI": args.openai_python, "Hermes": args.hermes_python}
    with tempfile.TemporaryDirectory(prefix="store-speed-", dir=args.scratch) as scratch:
        if args.only == "backup":
            weigh_backups(Path(scratch))
        if args.only in (None, "peers"):
            given = {name: python for name, python in pythons.items() if python}
            compare(given, Path(scratch).absolute(), args.rounds)
        if args.only in (None, "release") and args.release_python:
            for journal in JOURNALS:
                compare_releases(
                    args.release_python, Path(scratch).absolute(), args.rounds, journal
                )
        if args.only in (None, "growth"):
            for title in GROWTH:
                grow(title, Path(scratch), args.rounds, args.wal)


if __name__ == "__main__":
    main()
