"""What a job leaves in its folder, read as data: no adapter is imported."""

import json
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import attrs
import cattrs
from attrs import field, frozen

from ..errors import CannotRun
from ..history import seeds
from ..run.replay import replay
from ..run.tally import Tally
from ..search.loading import load_target
from ..targets.supervisor import Supervisor

RECORD, SEEDS = "job.json", "seeds"
SUMMARY, REPORT, JUNIT = "summary.txt", "report.html", "junit.xml"


def inside_repository(folder: str) -> str:
    path = PurePosixPath(folder)
    is_gits = any(part.lower() in (".git", ".github") for part in path.parts)
    if path.is_absolute() or ".." in path.parts or is_gits or not path.parts:
        raise CannotRun(f"{folder!r} must be a folder in the repository, such as tests/regressions")
    if not folder.isprintable():
        raise CannotRun(f"{folder!r} has a character that cannot be printed")
    return str(path)


@frozen
class Record:
    """A job's account of itself. It is written before the search, and again after."""

    target: str
    destination: str = field(converter=inside_repository)  # Where its seeds are to be committed.
    canary: bool = False
    exit: int | None = None
    committed: tuple[str, ...] = ()  # Its seeds whose fault a committed seed already shows.

    def write(self, folder: Path) -> None:
        (folder / RECORD).write_text(json.dumps(attrs.asdict(self)), encoding="utf-8")


@frozen
class SavedSeed:
    """Its operations stay JSON, since an extension's are known only to its adapter."""

    path: Path
    target: str
    invariant: str
    operations: list[Any]
    signature: dict[str, str] | None = None
    question: str = ""
    expected: str = ""
    seen: str = ""

    @property
    def failure(self) -> tuple[object, ...]:
        return self.target, self.invariant, *sorted((self.signature or {}).items())


@frozen
class Job:
    record: Record | None  # None if it cannot be read.
    found: list[SavedSeed]
    problems: list[str]

    @property
    def is_canary(self) -> bool:
        return bool(self.record and self.record.canary)


def read_seed(path: Path) -> SavedSeed:
    try:
        return cattrs.structure(seeds.read(path) | {"path": path}, SavedSeed)
    except cattrs.BaseValidationError as error:
        raise CannotRun(f"{path}: {cattrs.transform_error(error)[0]}") from None


def read_job(folder: Path) -> Job:
    """What a job left behind, and each way in which that does not add up."""
    try:
        record = cattrs.structure(json.loads((folder / RECORD).read_bytes()), Record)
    except (OSError, ValueError, cattrs.BaseValidationError) as error:
        reason = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        return Job(None, [], [f"{folder.name}: its {RECORD} cannot be read: {reason}"])
    found, problems = [], []
    for path in sorted((folder / SEEDS).rglob("*.json")):
        try:
            if (seed := read_seed(path)).target != record.target:
                raise CannotRun(f"{path.name} is not a seed of {record.target}")
            found.append(seed)
        except CannotRun as error:
            problems.append(str(error))
    if record.exit not in (0, 1):
        problems.append(f"the search did not finish, or was vacuous (exit {record.exit})")
    elif bool(record.exit) != bool(found):
        problems.append(f"the search exited {record.exit}, and left {len(found)} seeds")
    problems += _problems_in_reports(folder, found)
    if record.canary and not any(_fails_on_mutant(seed, record.target) for seed in found):
        problems.append("the canary left no seed that fails")
    return Job(record, found, [f"{folder.name}: {problem}" for problem in problems])


def _problems_in_reports(folder: Path, found: list[SavedSeed]) -> list[str]:
    try:
        page = (folder / REPORT).read_text(encoding="utf-8")
        cases = ElementTree.parse(folder / JUNIT)
    except (OSError, ValueError, ElementTree.ParseError) as error:
        return [f"its reports cannot be read: {error}"]
    failed = {case.get("name") for case in cases.iterfind(".//testcase[failure]")}
    left_out = [
        each for each in found if each.path.name not in page or each.invariant not in failed
    ]
    return [
        *(f"a report leaves out {each.path.name}" for each in left_out),
        *(error.get("message", "") for error in cases.iter("error")),
    ]


def _fails_on_mutant(saved: SavedSeed, name: str) -> bool:
    """A mutant ships with the package, so a canary can be replayed in any repository."""
    if not name.startswith("mutant:"):
        return False
    try:
        target = load_target(name)
        seed = seeds.load(saved.path, target.kinds, target.invariants)
    except CannotRun:
        return False
    with Supervisor(target) as supervisor:
        return bool(replay(seed, supervisor, Tally()).same)
