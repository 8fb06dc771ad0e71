"""The calls that a model's tools make, when the model repeats itself."""

from collections.abc import Awaitable, Callable

from ._canon import digest
from ._deeds import tool_call
from ._run import Run
from .api import CallState


async def unless_repeated(
    run: Run,
    target: str,
    asked: object,
    start: Callable[[], Awaitable[CallState]],
    finish: Callable[[CallState], Awaitable[CallState]] | None = None,
) -> CallState:
    """Starts a call, and returns what `finish` makes of it.

    If a model is repeating itself, and the call that it had made before has changed something,
    that call takes the place of a new one.
    """
    if not (asker := tool_call.get()):
        call = await start()
        return await finish(call) if finish else call
    name, deeds = asker.next_child(digest([target, asked])), asker.deeds
    # A framework runs tools side by side, and the second must learn what came of the first.
    async with deeds.locks[name]:
        earlier_id = deeds.children.get(name)
        earlier = await run.api.routes.get_call(earlier_id) if earlier_id else None
        if earlier and earlier.get("consequential"):
            call = earlier
            if "ended_at" not in call or call["status"] == "succeeded":
                asker.note_repeat(target)
        else:
            call = await start()
            asker.note_child(name, call["id"])
        return await finish(call) if finish else call
