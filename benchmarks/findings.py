"""Prints the table of docs/findings.md. Needs uv, which builds an environment for each store.

Exits 1 if the search finds a violation that has no seed in docs/findings.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FINDINGS = ROOT / "docs" / "findings"
PACKAGES = {
    "openai-agents": "openai-agents",
    "openai-agents-advanced": "openai-agents",
    "adk-sqlite": "google-adk",
    "adk-database": "google-adk",
    "langgraph": "langgraph-checkpoint-sqlite",
    "hermes": "hermes-agent",
}
VERSIONS = dict(re.findall(r"(\S+)==(\S+)", (FINDINGS / "releases.txt").read_text()))
WORDS = {"broken": "**broken**", "not-applicable": "n/a"}


def check(target: str, options: list[str]) -> Any:
    package = PACKAGES[target]
    command = ["uv", "run", "--quiet", "--isolated", "--no-project", "--python", sys.executable]
    command += ["--with-editable", f"{ROOT}[{target}]", "--with", f"{package}=={VERSIONS[package]}"]
    command += ["sessionspec", "check", target, "--json", *options]
    if (FINDINGS / target).exists():
        command += ["--known", str(FINDINGS / target)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"{target} could not be checked")
    return json.loads(done.stdout)


def table(results: dict[str, Any]) -> list[list[str]]:
    rows = [["", *(f"`{target}`" for target in results)], ["---"] * (len(results) + 1)]
    rows.append(["Version", *(VERSIONS[PACKAGES[target]] for target in results)])
    for invariant in next(iter(results.values()))["invariants"]:
        verdicts = [result["invariants"][invariant] for result in results.values()]
        if set(verdicts) != {"not-applicable"}:
            rows.append([f"`{invariant}`", *(WORDS.get(verdict, verdict) for verdict in verdicts)])
    for title, key in (("Histories", "examples"), ("Operations", "steps")):
        rows.append([title, *(f"{result[key]:,.0f}" for result in results.values())])
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", action="append", choices=PACKAGES, help="by default, all")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--examples", help="by default, as many as `sessionspec check` tries")
    args = parser.parse_args()
    options = ["--seed", args.seed, *(["--examples", args.examples] if args.examples else [])]
    results = {target: check(target, options) for target in args.target or PACKAGES}
    for row in table(results):
        print("|", " | ".join(row), "|")
    new = [(t, v) for t, result in results.items() for v in result["violations"] if not v["known"]]
    for target, violation in new:
        print(f"new in {target}: {violation['invariant']}: {violation['message']}", file=sys.stderr)
    return int(bool(new))


if __name__ == "__main__":
    sys.exit(main())
