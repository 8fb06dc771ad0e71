"""Also runs with the SDK as it was before conversations, so it uses only what that had."""

import asyncio
import os
from urllib.request import urlopen

from parley import Agent, protect_tool
from pydantic import BaseModel, Field

app = Agent("python", claim_ttl=5)


class Verdict(BaseModel):
    why: str
    score: int = Field(ge=0, le=255)
    note: str = ""


def tell(what: str, charge: str) -> None:
    urlopen(f"{os.environ['LEDGER_URL']}/{what}/{charge}", b"").close()


@protect_tool("stripe")
def refund(charge: str, cents: int, why: str = "") -> str:
    """Pays back."""
    tell("pay", charge)
    return "paid"


async def hang(charge: str) -> str:
    if app.info.attempt == 1:
        tell("hang", charge)
        await asyncio.Event().wait()
    return "awake"


@app.reasoner()
async def judge(charge: str) -> str:
    verdict = await app.ai("Refund it?", schema=Verdict, model=f"openai/{charge}")
    await asyncio.to_thread(refund, charge, verdict.score, verdict.why)
    return await hang(charge)


if __name__ == "__main__":
    app.run()
