"""Time the store's search: long queries, and a word that every message has.

    python benchmarks/search_ranking.py --release-python PYTHON

An earlier release, if given, writes the database and is timed on it. This one then upgrades that
same file. Each runs in a process of its own, and all figures are CPU time.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from store_speed import SLOWER, table, verdict

from sessionspec.store import Message, Store

CHAT_LENGTH = 1000
QUERY_WORDS = (10, 100, 1000)
LONG = [f"w{number}" for number in range(max(QUERY_WORDS))]
BEST = "the best 20 of every message"


def furnish(folder: Path, messages: int) -> None:
    """Messages of 4 to 30 words that all have "common", and 10 that have every word of LONG."""
    rng, words = random.Random(0), [f"x{number}" for number in range(5000)]

    def message() -> Message:
        chosen = ["common"] * rng.randint(1, 3) + rng.choices(words, k=rng.randint(3, 27))
        return Message("user", " ".join(chosen))

    with Store(folder) as store:
        store._run("PRAGMA synchronous = OFF")
        for start in range(0, messages, CHAT_LENGTH):
            batch = [message() for _ in range(min(CHAT_LENGTH, messages - start))]
            store.append(store.create(), *batch)
        long = (LONG + rng.choices(LONG, k=100 * number) for number in range(10))
        store.append(store.create(), *(Message("user", " ".join(text)) for text in long))


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return median(times)


def measure(folder: Path) -> dict[str, float]:
    figures = {"first open": seconds(lambda: Store(folder).close())}
    with Store(folder) as store:
        for size in QUERY_WORDS:
            search = partial(store.search_all, " ".join(LONG[:size]))
            figures[f"{size} words, 10 matches"] = seconds(search, 3)
        figures["a word that 1 in 300 have"] = seconds(partial(store.search_all, "x7"), 3)
        in_chat = partial(store.search, store.chats()[0], "common")
        figures["the best 20 in one chat"] = seconds(in_chat, 3)
        figures[BEST] = seconds(partial(store.search_all, "common"))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--release-python", help="an interpreter that has an earlier release")
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--serve", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        if not args.serve.exists():
            furnish(args.serve, args.messages)
        print(json.dumps(measure(args.serve)))
        return

    pythons = {"Release": args.release_python, "Ours": sys.executable}
    with tempfile.TemporaryDirectory(prefix="search-ranking-") as scratch:
        options = [__file__, "--serve", f"{scratch}/store", "--messages", str(args.messages)]
        figures = {
            name: json.loads(subprocess.check_output([python, *options]))
            for name, python in pythons.items()
            if python
        }
    ours = figures["Ours"]
    rows = ([name, *(f"{build[name]:.4f}" for build in figures.values())] for name in ours)
    table(f"CPU seconds, {args.messages:,} messages", ["Search", *figures], rows)
    growth = ours["1000 words, 10 matches"] / ours["100 words, 10 matches"]
    targets = [
        ["Cost of a word among 1000, over one among 100", *verdict(growth / 10, 1.5)],
        [f"Seconds for {BEST}", *verdict(ours[BEST], 2)],
    ]
    if args.release_python:
        share = ours[BEST] / figures["Release"][BEST]
        targets.append(["The same, over the release's", *verdict(share, SLOWER)])
    table("Targets", ["Figure", "Value", "Target"], targets)


if __name__ == "__main__":
    main()
