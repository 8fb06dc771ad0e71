"""Asks a model as its input says, as main.go does."""

from decimal import Decimal
from typing import Any

from judge import Verdict, app, hang, refund, tell
from parley import Failure, Message, ai, protect_tool
from pydantic import TypeAdapter


def look(charge: str) -> dict[str, str]:
    if charge == "unknown":
        raise ai.ToolError("there is no such charge")
    if charge == "broken":
        raise OSError("the database is gone")
    tell("look", charge)
    return {"charge": charge}


@protect_tool("stripe", once=lambda charge, **_: charge)
async def settle(charge: str, cents: int, why: str = "") -> str:
    if why == "closed":
        raise Failure("the bank is closed", acted=False)
    if why == "hang":
        return await hang(charge)
    tell("pay", charge)
    return "paid"


async def digits(id: int, amount: Decimal) -> str:
    return f"{id} {amount}"


async def double(charge: str, cents: int, why: str = "") -> Any:
    payment = {"charge": charge, "cents": cents, "why": why}
    await app.call("shop.transfer", payment)
    return await app.call("shop.transfer", payment)


def tool(name: str) -> Any:
    where, _, target = name.partition(" ")
    if target:
        return {"mesh": ai.mesh, "gateway": ai.gateway}[where](target)
    others = {"settle": settle, "look": look, "digits": digits, "double": double}
    return ({"refund": refund, "hang": hang} | others)[name]


@app.reasoner()
async def ask(
    model: str,
    shape: str = "",
    tools: tuple[str, ...] = (),
    stream: bool = False,
    again: bool = False,
    grow: bool = False,
    options: dict[str, Any] | None = None,
) -> Any:
    schema: Any = {"verdict": Verdict, "list": list[int], "map": dict[str, int]}.get(shape)
    pieces: list[str] = []
    given: Any = (options or {}) | ({"on_text": pieces.append} if stream else {})
    if grow:
        given["max_tokens"] = app.info.attempt
    try:
        answer = await ai.ask(
            "Well?", model=model, schema=schema, tools=[*map(tool, tools)], **given
        )
        if shape == "twice":
            answer = answer != await ai.ask("Well?", model=model)
    finally:
        if again and app.info.attempt == 1:
            raise Failure("once more", retryable=True)
    return {"answer": TypeAdapter(Any).dump_python(answer, exclude_unset=True), "pieces": pieces}


failed: set[str] = set()


@app.on_message
async def handle(message: Message) -> None:
    await ask(**message.data)
    if message.id not in failed:
        failed.add(message.id)
        raise Failure("once more")
    tell("handled", "python")


app.run()
