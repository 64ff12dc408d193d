"""Reads the record: real faults, each with its report, a faulty release and any fixed one."""

import argparse
import hashlib
import tomllib
from dataclasses import dataclass
from pathlib import Path

RECORD = Path(__file__).resolve().with_name("record")


@dataclass(frozen=True)
class Pair:
    """Two releases, as one target sees them. Several faults may have been fixed between them."""

    target: str
    faulty: tuple[str, ...]  # Requirements, with the package that has the fault first.
    fixed: tuple[str, ...]  # Empty if no release is known to have the fix.
    upgraded_from: tuple[str, ...] = ()  # A release that writes the storage first.

    def __str__(self) -> str:
        fix = self.fixed[0].partition("==")[2] if self.fixed else "none"
        return f"{self.faulty[0].replace('==', ' ')}, {fix}"


@dataclass(frozen=True)
class Fault:
    name: str
    project: str
    what: str
    report: str
    pair: Pair
    why_missed: str = ""  # Where that is known.
    out_of_reach: str = ""  # Why no history can show it. It is then a miss, with no search.
    blind: bool = False  # It is of the blind score, which is counted apart.

    @property
    def seed(self) -> Path | None:
        """A history that shows this fault and no other. No search is ever given it."""
        path = RECORD / "seeds" / f"{self.name}.json"
        return path if path.exists() else None


def faults() -> dict[str, Fault]:
    every: dict[str, Fault] = {}
    for path in sorted(RECORD.glob("*.toml")):
        for entry in tomllib.loads(path.read_text(encoding="utf-8"))["fault"]:
            if missing := {"name", "what", "report", "target", "faulty"} - entry.keys():
                raise ValueError(f"{path.name}: a fault has no {min(missing)}")
            if (name := entry["name"]) in every:
                raise ValueError(f"{path.name}: there is a second fault called {name}")
            releases = (tuple(entry.get(key, ())) for key in ("faulty", "fixed", "upgraded_from"))
            pair = Pair(entry["target"], *releases)
            reasons = entry.get("why_missed", ""), entry.get("out_of_reach", "")
            about = entry.get("project", path.stem), entry["what"], entry["report"]
            every[name] = Fault(name, *about, pair, *reasons, blind=entry.get("blind", False))
    return every


def add_choice(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", help="of faults or of projects; by default, all")
    parser.add_argument("--sample", type=int, help="take this many, drawn by --seed")
    parser.add_argument("--seed", type=int, default=0, help="of the sample and of the search")
    parser.add_argument("--with-seed", action="store_true", help="only faults that have a seed")
    parser.add_argument("--blind", action="store_true", help="those of the blind score instead")


def chosen(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[Fault]:
    every, names = list(faults().values()), set(options.names)
    if unknown := names - {name for each in every for name in (each.name, each.project)}:
        parser.error(f"the record has no fault or project called {min(unknown)}")
    if options.sample is not None and options.sample < 1:
        parser.error("--sample must be at least 1")
    pool = [each for each in every if not names or names & {each.name, each.project}]
    pool = [each for each in pool if each.blind == options.blind or each.name in names]
    if not pool:
        parser.error("none of those faults is of the blind score")
    pool = [each for each in pool if each.seed or not options.with_seed]
    if not pool:
        parser.error("none of those faults has a seed")
    # Ordered by hash, a sample keeps its members when it grows.
    drawn = sorted(
        pool, key=lambda each: hashlib.sha256(f"{options.seed} {each.name}".encode()).digest()
    )
    return [each for each in pool if each in drawn[: options.sample]]
