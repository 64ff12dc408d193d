"""The one pull request that holds new seeds, by way of `git` and `gh`."""

import json
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from attrs import frozen

from ..errors import CannotRun
from .artifacts import SavedSeed, read_seed
from .description import describe, run_url

TITLE = "Add regression seeds from the nightly run"
SETTING = (
    'Settings > Actions > General > "Allow GitHub Actions to create and approve pull requests"'
)
COMMITTER = (
    *("-c", "user.name=sessionspec nightly"),
    *("-c", "user.email=nightly@sessionspec.invalid"),
    *("-c", "commit.gpgsign=false"),
)

Seeds = Mapping[Path, SavedSeed]  # By the path that each is to have in the repository.


@frozen
class PullRequest:
    remote: str
    base: str
    branch: str

    def propose(self, found: Seeds, is_rehearsal: bool) -> str:
        """Add the seeds that it lacks, and say what was done. A rehearsal sends nothing."""
        url = self._open_one()
        with self._checked_out(self.branch if url else self.base) as tree:
            new = found if is_rehearsal else _lacking(found, tree)
            if not new:
                return f"every seed is already in {url or self.base}"
            commit = _commit(new, tree)
        body = describe(new)
        # With no pull request open, whatever is on the branch has been merged or turned down.
        flags = ["--force"] * (not url) + ["--dry-run"] * is_rehearsal
        _run("git", "push", *flags, "--", self.remote, f"{commit}:refs/heads/{self.branch}")
        if is_rehearsal:
            return "caught, saved and reported"
        if url:
            _run("gh", "pr", "comment", url, "--body-file", "-", stdin=body)
            return f"added to {url}"
        options = "--base", self.base, "--head", self.branch, "--title", TITLE, "--body-file", "-"
        try:
            return f"opened {_run('gh', 'pr', 'create', *options, stdin=body)}"
        except CannotRun as error:
            raise CannotRun(f"{error}. The seeds are on {self.branch}. Is {SETTING} on?") from None

    def _open_one(self) -> str | None:
        """A fork's branch may have the same name, and is not ours to add to."""
        query = "--head", self.branch, "--state", "open", "--json", "url,isCrossRepository"
        answer = _run("gh", "pr", "list", *query)
        try:
            ours = [each["url"] for each in json.loads(answer) if not each["isCrossRepository"]]
        except (ValueError, LookupError, TypeError):
            raise CannotRun(f"`gh pr list` gave no list of pull requests: {answer!r}") from None
        return str(ours[0]) if ours else None

    @contextmanager
    def _checked_out(self, branch: str) -> Iterator[Path]:
        """In a work tree apart, which leaves the user's own as it is."""
        _run("git", "fetch", "--", self.remote, branch)
        with tempfile.TemporaryDirectory() as tree:
            _run("git", "worktree", "add", "--detach", tree, "FETCH_HEAD")
            try:
                yield Path(tree).resolve()
            finally:
                _run("git", "worktree", "remove", "--force", tree)


def _lacking(found: Seeds, tree: Path) -> Seeds:
    """The jobs have replayed the seeds in this checkout. Any other still awaits its review."""
    waiting = set()
    for folder in {path.parent for path in found}:
        for path in (tree / folder).rglob("*.json"):
            if not path.relative_to(tree).exists():
                with suppress(CannotRun):  # A damaged seed must not cost us a finding.
                    waiting.add((folder, read_seed(path).failure))
    return {
        path: seed
        for path, seed in found.items()
        if not (tree / path).exists() and (path.parent, seed.failure) not in waiting
    }


def _commit(new: Seeds, tree: Path) -> str:
    for path, seed in new.items():
        if (tree / path).resolve() != tree / path:
            raise CannotRun(f"{path} is behind a symbolic link, which git does not follow")
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(seed.path, tree / path)
    git = "git", "--literal-pathspecs", "-C", str(tree), *COMMITTER
    _run(*git, "add", "--force", "--", *map(str, new))
    # No word of a store's is in the message, where GitHub would act on "fixes #1" or "[skip ci]".
    message = f"{TITLE}\n\nEach is a failing history that {run_url() or 'a search'} found.\n"
    _run(*git, "commit", "--no-verify", "--allow-empty", "--file", "-", stdin=message)
    return _run(*git, "rev-parse", "HEAD")


def _run(*command: str, stdin: str = "") -> str:
    if not shutil.which(command[0]):
        raise CannotRun(f"publishing needs `{command[0]}`, which is not on PATH")
    done = subprocess.run(
        command, input=stdin, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        raise CannotRun(f"`{shlex.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout.strip()
