"""A sleep that outlasts its process."""

import asyncio
import contextlib
import time
from datetime import datetime, timedelta
from typing import Any

from ._client import Problem
from ._run import Run
from .api import Alarm

# The least that is worth giving the call back for, and running its function again.
LONG_SLEEP_SECONDS = 60
# How long the rest of a function must have been still before that.
SETTLE_SECONDS = 1

When = float | timedelta | datetime


def take_schedule(options: dict[str, Any]) -> dict[str, Any]:
    """Takes `delay` and `at` out of a request, since a later run may work out other times."""
    return {name: _spelled(options.pop(name)) for name in ("delay", "at") if name in options}


def _spelled(when: When | str) -> str:
    if isinstance(when, str):
        return when
    if isinstance(when, datetime):
        if when.utcoffset() is None:
            raise ValueError(f"the time {when} has no zone; give it one, as datetime.now(UTC) does")
        return when.isoformat()
    if not isinstance(when, int | float | timedelta):
        raise TypeError(f"{when!r} is no number of seconds, timedelta or datetime")
    seconds = when.total_seconds() if isinstance(when, timedelta) else when
    return f"{max(seconds, 0):f}s"


async def sleep(run: Run, name: str, when: When) -> None:
    if not run.info.call_id:
        raise RuntimeError("a handler of messages cannot sleep; use send or start with a delay")
    request = {"at" if isinstance(when, datetime) else "delay": _spelled(when)}
    key = run.key(name, "sleep")
    run.journal.go_on()
    if (entry := run.journal.recall(key)) and entry.get("status") == "over":
        return
    alarm: Alarm = await run.api.insist(f"{run.path}/sleep", {"name": key, **request, **run.place})
    end = time.monotonic() + alarm["seconds"]
    with run.waiting():
        # A sleep in another task may be a timeout for work that Parley cannot see.
        while asyncio.current_task() is run.task and end - time.monotonic() > LONG_SLEEP_SECONDS:
            await asyncio.sleep(SETTLE_SECONDS)
            if _only_sleeps(run):
                await _give_back(run, key)
        await asyncio.sleep(end - time.monotonic())


def _only_sleeps(run: Run) -> bool:
    """Whether giving the call back would hold up nothing else that the function does."""
    is_still = time.monotonic() - run.last_active >= SETTLE_SECONDS
    return is_still and run.idle and len(run.waits) == 1 and not run.children


async def _give_back(run: Run, name: str) -> None:
    """Ends the run, unless Parley cannot be told."""
    with contextlib.suppress(Problem):
        release = {"attempt": run.info.attempt, "sleep": name}
        await run.api.request("POST", f"{run.path}/release", release)
        run.stopped = True
        raise asyncio.CancelledError
