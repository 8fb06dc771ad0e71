"""Settles tickets with the framework that its argument names, and logs what it does as JSON."""

import asyncio
import contextlib
import importlib
import json
import os
import sys
from uuid import uuid4

from parley import Agent, Client, Failure, protect_tool

framework = importlib.import_module(f"with_{sys.argv[1]}")
app = Agent("support", client=Client(patience=1), claim_ttl=2)


@app.reasoner()
async def settle(model: str, stream: bool = False, supervised: bool = True):
    rerun, twins, overtaken = app.info.attempt > 1, [], asyncio.Event()

    def tell(**event):
        print(json.dumps({"model": model} | event), flush=True)

    @protect_tool("bank", "refund", resource=lambda charge, **_: charge)
    async def pay(charge: str, cents: int, why: str) -> str:
        if charge == "broken":
            raise ConnectionError("the bank hung up")
        if charge == "closed":
            raise Failure("the bank is closed", acted=False)
        tell(paid=[charge, cents])
        return f"receipt {uuid4()}"

    async def refund(charge: str, cents: int, why: str) -> str:
        """Pays a charge back."""
        # In a rerun, the second of two equal calls overtakes the first.
        if rerun and charge == "twin":
            twins.append(charge)
            if len(twins) == 1:
                await overtaken.wait()
        if charge == "gated":
            tell(waits=True)
            while not os.path.exists(why):
                await asyncio.sleep(0.02)
        receipt = await pay(charge, cents, why)
        if twins:
            overtaken.set()
        return receipt

    @protect_tool("shop", read_only=True)
    def look() -> str:
        """Gives something else each time, and is not async."""
        return str(uuid4())

    async def hang() -> str:
        """Ends only in a rerun."""
        tell(waits=True)
        return "done" if rerun else await asyncio.Future()

    pieces = []
    try:
        with framework.supervise() if supervised else contextlib.nullcontext():
            on_text = pieces.append if stream else None
            answer = await framework.converse(model, [refund, look, hang], on_text)
    except BaseException as error:
        tell(raised=[type(error).__name__, type(error.__cause__).__name__])
        raise
    return {"answer": answer, "pieces": pieces}


app.run()
