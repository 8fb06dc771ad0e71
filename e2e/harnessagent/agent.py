"""The agent of main.go, with the Python SDK."""

from dataclasses import asdict
from typing import Any

from parley import Agent
from pydantic import BaseModel

app = Agent("bot", claim_ttl=2)


class Verdict(BaseModel):
    summary: str
    count: int


@app.reasoner()
async def typed(
    task: str, options: dict[str, Any], timeout_ms: int = 600_000, confirm: bool = False
) -> dict[str, Any]:
    result = await app.harness(task, Verdict, timeout=timeout_ms / 1000, **options)
    assert isinstance(result.answer, Verdict)
    if confirm:
        await app.pause("Is that right?")
    return asdict(result)


@app.reasoner()
async def text(task: str, options: dict[str, Any], timeout_ms: int = 600_000) -> dict[str, Any]:
    return asdict(await app.harness(task, timeout=timeout_ms / 1000, **options))


app.run()
