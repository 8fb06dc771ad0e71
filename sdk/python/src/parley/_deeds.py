"""What a model has had done in one conversation.

There an equal use of a tool is the same action or call, and the model is told whenever a result
is not simply that of what it has just asked for.
"""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field

from ._canon import encode
from .api import Authorization


@dataclass
class Deeds:
    # The conversation's id. In a call, the journal gives every run the same.
    id: str = ""
    # The name of each action by its hash, where there is no journal.
    onces: dict[str, str] = field(default_factory=dict)
    actions: set[str] = field(default_factory=set)
    # The id of the last call that was made under each name from `next_child`.
    children: dict[str, str] = field(default_factory=dict)
    locks: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))


@dataclass
class ToolCall:
    """One call of a tool by the model."""

    deeds: Deeds
    actions: list[str] = field(default_factory=list)
    children: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    # Its requests for calls, by their hash.
    requests: Counter[str] = field(default_factory=Counter)

    def once_in_call(self, hash: str) -> str:
        return f"parley:{self.deeds.id}/{hash}"

    def once_outside_call(self, hash: str, fresh: Callable[[], str]) -> str:
        """Returns the name that an equal action has had, or else a fresh one."""
        return self.deeds.onces.get(hash) or self.deeds.onces.setdefault(hash, fresh())

    def note_action(self, name: str, action_id: str, *, succeeded: bool) -> None:
        """Notes an action that is about to run, or has succeeded."""
        if succeeded and action_id in self.deeds.actions:
            self.note_repeat(name)
        self.deeds.actions.add(action_id)
        self.actions.append(action_id)

    def note_repeat(self, name: str) -> None:
        self.remarks.append(f"You had already done this {name}, and nothing was done again.")

    def next_child(self, hash: str) -> str:
        """Names a request for a call.

        Equal requests of one tool call are its code's doing and not the model's, so they get names
        of their own.
        """
        self.requests[hash] += 1
        return f"{hash}/{self.requests[hash]}"

    def note_child(self, name: str, call_id: str) -> None:
        self.children[name] = self.deeds.children[name] = call_id

    def note_decision(self, name: str, decision: Authorization) -> None:
        """Is `note_action` for a protected tool. The gateway says these things itself."""
        succeeded = decision["status"] == "succeeded"
        self.note_action(name, decision["action_id"], succeeded=succeeded)
        if change := _change_in(name, decision):
            self.remarks.append(change)
        if succeeded and decision.get("result") is None:
            self.remarks.append(f"{name} has happened, but no result of it is on record.")

    def with_remarks(self, text: str) -> str:
        if self.remarks and text in ("", "null"):
            return "\n".join(self.remarks)
        return "\n".join([text, *self.remarks])


def _change_in(name: str, decision: Authorization) -> str:
    if not (instead := decision.get("action")):
        return ""
    if decision.get("parameters_differ"):
        return (
            f"This is the result of an earlier {name}, which was asked for in other words. "
            "Nothing was done with your arguments."
        )
    blanked, parameters = decision.get("redact") or {}, encode(instead["parameters"]).decode()
    if blanked.get("tool") and "[REDACTED]" in parameters:
        # That is policy's doing, and such an action cannot be edited.
        return ""
    shown = "" if blanked.get("model") else f", to {parameters}"
    return f"A person changed the arguments of {name} before it ran{shown}."


tool_call: ContextVar[ToolCall | None] = ContextVar("parley_tool_call", default=None)


@contextlib.contextmanager
def working_for(call: ToolCall | None) -> Iterator[None]:
    outer = tool_call.set(call)
    try:
        yield
    finally:
        tool_call.reset(outer)
