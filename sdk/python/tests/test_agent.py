import asyncio
from datetime import date

from parley import Agent, AgentRouter, Failure
from pydantic import BaseModel


class Total(BaseModel):
    cents: int
    due: date


def test_functions_are_typed_and_can_call_their_own_agent(serving):
    app, billing = Agent("shop", concurrency=1), AgentRouter(prefix="billing")

    @billing.skill()
    def total(items: list[int], json: bool = False) -> Total:
        return Total(cents=sum(items), due=date(2030, 1, 31))

    @app.reasoner()
    async def order() -> list[int]:
        calls = [app.call("shop.billing_total", {"items": [n, 2**60]}, returns=Total) for n in (1, 2)]
        await app.memory.set("a/..", 7)
        await app.note("half", progress=50)
        return [t.cents + t.due.day for t in await asyncio.gather(*calls)] + [await app.memory.get("a/..")]

    @app.skill()
    def broken():
        raise KeyError("x")

    async def scenario(admin):
        assert (await admin.call("shop.order"))["result"] == [2**60 + 32, 2**60 + 33, 7]
        assert (await admin.call("shop.broken"))["error"]["code"] == "KeyError"
        schema = (await admin.request("GET", "/v1/agents/shop"))["functions"][2]["input_schema"]
        assert schema["required"] == ["items"]

    app.include_router(billing)
    serving(app, scenario)


def test_a_second_attempt_repeats_nothing(serving):
    app, done = Agent("bot"), []

    @app.skill()
    def child():
        done.append("child")

    @app.on_message
    def heard(message):
        done.append(message.data)

    @app.reasoner()
    async def parent():
        await app.step("work", lambda: done.append("step"))
        await app.call("bot.child")
        await app.send("message", to="bot")
        answer = await app.pause("Go on?")
        if app.info.attempt == 1:
            raise Failure("once more", retryable=True)
        return [bool(answer), answer.comment]

    async def scenario(admin):
        call, _ = await asyncio.gather(admin.call("bot.parent"), admin.answer("reject", comment="no"))
        assert (call["attempt"], call["result"]) == (2, [False, "no"])
        assert done == ["step", "child", "message"]

    serving(app, scenario)


def test_a_trigger_is_unwrapped_and_a_direct_call_is_not(serving):
    app = Agent("bot")

    @app.skill(triggers=[{"source": "bearer"}], transform=lambda event: {"n": event["count"]})
    def count(n: int):
        return [n, app.info.delivery and app.info.delivery["source"]]

    async def scenario(admin):
        await admin.request("POST", "/v1/triggers/bot.count/test", {"payload": {"count": 3}})
        (call,) = await admin.until("/v1/calls", status="succeeded")
        assert (await admin.request("GET", f"/v1/calls/{call['id']}"))["result"] == [3, "bearer"]
        assert (await admin.call("bot.count", {"n": 4}))["result"] == [4, None]

    serving(app, scenario)


def test_cancelling_a_call_stops_its_function(serving):
    app, stopped = Agent("bot"), asyncio.Event()

    @app.skill()
    async def endless():
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    async def scenario(admin):
        call = await admin.request("POST", "/v1/calls", {"target": "bot.endless"})
        await admin.until("/v1/calls", status="running")
        await admin.request("POST", f"/v1/calls/{call['id']}/cancel")
        await stopped.wait()

    serving(app, scenario)
