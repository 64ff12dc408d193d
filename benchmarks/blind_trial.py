"""Check each store of blind_stores.py, and compare the verdict with the right one.

A check has 30 examples. A faulty store that passes it gets a default check too.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

CORRECT = [
    "LockedFiles",
    "EventLog",
    "PickledOnClose",
    "FoldedTwoRoles",
    "Codecs",
    "QueuedWriter",
    "Maildir",
    "ExclusiveSqlite",
    "Runtime",
    "RollingSummary",
]
FAULTY = [
    "TitleNeverSaved",
    "Base64Outbox",
    "TitleInFileName",
    "IdInSidecar",
    "RotatedFileStays",
    "TornLineEatsNext",
    "CacheAheadOfDisk",
    "CacheCheckedByCount",
    "PurgeForgetsAfterRestart",
    "RewindNotDirty",
    "DeleteSkipsFolding",
    "WriteBehind",
    "DeleteNotSynced",
    "ToolPagesStay",
]


def check(name, *options):
    """The exit code, and the broken invariants or the reason why it could not run."""
    command = [Path(sys.executable).with_name("sessionspec"), "check", f"blind_stores:{name}"]
    command += ["--json", "--workers", "1", *options]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        return done.returncode, done.stderr.strip()
    verdicts = json.loads(done.stdout)["verdicts"]
    return done.returncode, ", ".join(each for each in verdicts if verdicts[each] == "broken")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, every store")
    parser.add_argument("--seed", default="1")
    options = parser.parse_args()
    names = options.names or CORRECT + FAULTY
    if unknown := set(names) - {*CORRECT, *FAULTY}:
        parser.error(f"no such store: {', '.join(sorted(unknown))}")
    right = 0
    for name in names:
        code, detail = check(name, "--seed", options.seed, "--examples", "30")
        if name in FAULTY and code == 0:
            code, detail = check(name, "--seed", options.seed)
        is_right = code == (1 if name in FAULTY else 0)
        right += is_right
        print(f"{name:<26} {'right' if is_right else 'WRONG'}  exit {code}  {detail}", flush=True)
    print(f"{right} of {len(names)} right")


if __name__ == "__main__":
    main()
