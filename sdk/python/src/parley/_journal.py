"""The steps of a call's journal, as one attempt goes through them."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

from ._client import Client
from ._errors import causes
from .api import JournalEntry


@dataclass
class Journal:
    # By name and try, which is 0 for a result.
    steps: dict[tuple[str, int], JournalEntry] = field(default_factory=dict)
    # The names of the steps that several may share, by that shared part and then by branch.
    unused: dict[str, dict[str, deque[str]]] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)
    tries: Counter[str] = field(default_factory=Counter)
    # The errors of this attempt's steps and actions, and how many of them it has gone on from.
    errors: list[tuple[str, BaseException]] = field(default_factory=list)
    handled: int = 0

    async def read(self, api: Client, path: str) -> None:
        async for entry in api.items(f"{path}/journal", limit="1000"):
            if "id" in entry or entry["kind"] == "error" or entry.get("forgotten"):
                continue
            name = entry["name"]
            self.steps[name, entry.get("try", 0)] = entry
            if name not in self.taken:
                self.taken.add(name)
                branches = self.unused.setdefault(name.rpartition(":")[0], defaultdict(deque))
                branches[entry.get("branch", "")].append(name)

    def next_name(self, shared: str, branch: str) -> str:
        """Returns the name of an earlier equal step, this branch's if it has one, or a new one."""
        if branches := self.unused.get(shared):
            source = branch if branch in branches else next(iter(branches))
            name = branches[source].popleft()
            if not branches[source]:
                del branches[source]
            return name
        while True:
            self.counts[shared] += 1
            if (name := f"{shared}:{self.counts[shared]}") not in self.taken:
                return name

    def recall(self, name: str) -> JournalEntry | None:
        """Returns what an earlier run got at this use of a name: its failures, then its result."""
        self.tries[name] += 1
        return self.steps.get((name, self.tries[name])) or self.steps.get((name, 0))

    def go_on(self) -> None:
        self.handled = len(self.errors)

    def to_forget(self, error: BaseException) -> list[str]:
        """Returns the steps and actions that the next attempt should try again.

        Those are the ones whose errors led to this one, or were the last thing to happen.
        """
        led = {id(cause) for cause in causes(error)}
        errors = enumerate(self.errors)
        return list({name: None for n, (name, e) in errors if n >= self.handled or id(e) in led})
