"""Plays one framework's histories, in its environment, and prints what they showed as JSON.

    python watching.py MODULE

The module has:

    STORES      each interface, and the classes that are run as it
    NOT_DRIVEN  each reason, and the methods that are left out for it (patterns, as for fnmatch)
    SOUND       (adapter, config, history), which must pass, and whose calls are noted
    FAULTY      each adapter, its history, and the read or the result that must be found wrong
"""

import functools
import importlib
import inspect
import json
import os
import sys
import tempfile
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from sessionspec.model.lifecycle import Create
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append
from sessionspec.properties.run.options import RunOptions
from sessionspec.properties.run.runner import Run
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.targets.supervisor import Supervisor

LOG = "SESSIONSPEC_TEST_CALLS"  # The store runs in other processes, so its calls go to a file.
A, B = Create("a"), Create("b")


def say(chat, *texts):
    return Append(chat, tuple(map(Message, texts)))


def public_methods(interface):
    routines = inspect.getmembers(interface, inspect.isroutine)
    package = interface.__module__.partition(".")[0]
    return {
        name
        for name, routine in routines
        if not name.startswith("_") and (routine.__module__ or "").startswith(package)
    }


def watch(stores):
    """Each method is replaced in the class that defines it, so what is inherited stays so."""
    for interface, classes in stores.items():
        for name in public_methods(interface):
            definers = {
                next(base for base in each.__mro__ if name in vars(base)) for each in classes
            }
            for definer in definers:
                if inspect.isfunction(method := vars(definer)[name]):
                    setattr(definer, name, noting(f"{interface.__name__}.{name}", method))


def noting(name, method):
    def note():
        with Path(os.environ[LOG]).open("a") as log:
            print(name, file=log)

    @functools.wraps(method)
    def call(*arguments, **keywords):
        note()
        return method(*arguments, **keywords)

    @functools.wraps(method)
    async def async_call(*arguments, **keywords):
        note()
        return await method(*arguments, **keywords)

    return async_call if inspect.iscoroutinefunction(method) else call


target_of = functools.cache(load_target)


def wrong_in(adapter, config, history):
    options = RunOptions(config=config)
    with Supervisor(target_of(adapter)) as supervisor, Run(supervisor, options) as run:
        for op in takewhile(lambda _: not run.violations, history):
            assert not run.obstacle(op), run.obstacle(op)
            run.apply(op)
        run.finish()
    return sorted({violation.signature.subject for violation in run.violations})


def report(module, log):
    alarms = [
        f"{adapter.__name__}, {config}: {wrong}"
        for adapter, config, history in module.SOUND
        if (wrong := wrong_in(adapter, config, history))
    ]
    called = set(log.read_text().split())
    methods = {f"{each.__name__}.{name}" for each in module.STORES for name in public_methods(each)}
    patterns = [pattern for listed in module.NOT_DRIVEN.values() for pattern in listed.split()]

    def is_listed(method, pattern):
        return fnmatchcase(method, pattern if "." in pattern else f"*.{pattern}")

    idle = sorted(methods - called)
    return {
        "driven": sorted(called),
        "neither driven nor listed": [
            m for m in idle if not any(is_listed(m, p) for p in patterns)
        ],
        "listed in vain": [p for p in patterns if not any(is_listed(m, p) for m in idle)],
        "false alarms": alarms,
        "missed": [
            f"{adapter.__name__}: {wrong}"
            for adapter, history, subject in module.FAULTY
            if subject not in (wrong := wrong_in(adapter, None, history))
        ],
    }


if __name__ == "__main__":
    with tempfile.NamedTemporaryFile() as calls:
        os.environ[LOG] = calls.name
        print(json.dumps(report(importlib.import_module(sys.argv[1]), Path(calls.name))))
