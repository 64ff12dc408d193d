"""Check the current release of each shipped target, and print a table. Needs uv.

Exits 1 if a search finds a violation that has no seed in docs/findings, and 2 if one cannot run.
Targets on a server need SESSIONSPEC_POSTGRES_URL or SESSIONSPEC_REDIS_URL: see .ci/servers.
"""

import argparse
import sys
from typing import Any

from environments import FINDINGS, NotRun, current, environment

from sessionspec.properties.adapters import SHIPPED

COLUMNS = ("Target", "Release", "Histories", "Operations", "Seconds", "Held", "Known", "New")


def check(target: str, options: list[str]) -> Any:
    known = ["--known", FINDINGS / target] if (FINDINGS / target).exists() else []
    return environment(current(target)).check(target, *options, *known)


def cells(result: Any) -> list[str]:
    def named(verdict: str) -> str:
        return ", ".join(f"`{name}`" for name, its in result["verdicts"].items() if its == verdict)

    held = [*result["verdicts"].values()].count("held")
    figures = result["examples"], result["steps"], result["seconds"], held
    return [*(f"{figure:,.0f}" for figure in figures), named("known"), named("broken")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", action="append", choices=SHIPPED, help="by default, all")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--examples", help="by default, as many as `sessionspec check` tries")
    args = parser.parse_args()
    options = ["--seed", args.seed, *(["--examples", args.examples] if args.examples else [])]
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    codes = set()
    for target in args.target or SHIPPED:
        try:
            result = check(target, options)
        except NotRun as reason:
            row, new = ["not run", *[""] * 5], []
            print(f"{target} was not run: {reason}", file=sys.stderr)
            codes.add(2)
        else:
            row, new = cells(result), [each for each in result["violations"] if not each["known"]]
        release = current(target)[0].replace("==", " ")
        print(f"| `{target}` | {release} |", " | ".join(row), "|", flush=True)
        for each in new:
            print(f"new in {target}: {each['invariant']}: {each['message']}", file=sys.stderr)
            codes.add(1)
    return min(codes, default=0)


if __name__ == "__main__":
    sys.exit(main())
