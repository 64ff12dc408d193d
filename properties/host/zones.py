"""The time zone of this process, and of any that it starts from then on."""

import os
import time
import zoneinfo
from pathlib import Path

from .replies import Misuse


def is_installed(zone: str) -> bool:
    """The C library takes a zone that it cannot find for UTC, and says nothing."""
    return any(Path(folder, zone).is_file() for folder in zoneinfo.TZPATH)


def enter_zone(zone: str) -> None:
    if os.environ.get("TZ") == zone:
        return
    if zone != "UTC" and not is_installed(zone):
        raise Misuse(f"this machine has no time zone {zone!r}")
    os.environ["TZ"] = zone
    time.tzset()
