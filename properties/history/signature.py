"""The identity of a failure. Shrinking, replay, saving and `--known` all compare this one value."""

import re
from collections.abc import Mapping

from attrs import asdict, frozen

NOTHING, LATE_WRITE = "nothing", "late write"

# Words that a program has made up: a number, a UUID or a hash, a planted word, a random token.
GENERATED = re.compile(
    r"(?=[\w-]*[a-z])(?=[\w-]*[A-Z])(?=[\w-]*\d)[\w-]{12,}"
    r"|(?<![^\W_])(?:\d+(?![^\W_]|-)|(?=[A-Za-z-]*\d)[A-Za-z\d-]{6,}|[A-Za-z]{16,})"
)


@frozen
class Signature:
    """Two failures are the same if their signatures are equal. No part holds a history's values."""

    invariant: str
    subject: str  # The read, the operation or the place in the storage that was wrong.
    difference: str  # How: "missing", "reordered", "raises KeyError in load".
    under: str = NOTHING  # Or a kind of fault, "race" or "late write".
    during: str = ""  # The operation that the fault struck.

    @property
    def parts(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}

    def has(self, parts: Mapping[str, str]) -> bool:
        """Whether it has these parts. A seed that leaves some out stands for more failures."""
        return all(getattr(self, name) == value for name, value in parts.items())

    @property
    def text(self) -> str:
        """All but the invariant, for a reader."""
        under = "" if self.under == NOTHING else f", under {self.under}"
        during = f" in {self.during}" if self.during else ""
        return f"{self.subject}: {self.difference}{under}{during}"


def without_generated_names(text: str) -> str:
    """With `*` for each word that would be another in the next history, such as a file's UUID."""
    return re.sub(r"\*([-_]?\*)+", "*", GENERATED.sub("*", text))
