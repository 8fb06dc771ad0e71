import asyncio
from datetime import UTC, datetime, timedelta

from parley import Agent


async def queued_for(admin, call, reason):
    while (state := await admin.request("GET", f"/v1/calls/{call['id']}")).get(
        "queued_for"
    ) != reason:
        assert "ended_at" not in state, state
        await asyncio.sleep(0.05)
    return state


def test_a_short_sleep_is_waited_out_and_a_long_one_gives_the_call_back(serving):
    app = Agent("bot", concurrency=1)

    @app.skill()
    async def nap(seconds: float) -> int:
        await app.sleep("nap", seconds)
        return app.info.attempt

    @app.skill()
    async def race() -> str:
        limit = asyncio.create_task(app.sleep("limit", timedelta(days=1)))
        await asyncio.sleep(2.5)
        limit.cancel()
        return "worked"

    @app.skill()
    async def naive() -> None:
        await app.sleep("nap", datetime(2030, 1, 1))

    async def scenario(admin):
        long = {"target": "bot.nap", "input": {"seconds": 14 * 86400}}
        call = await admin.request("POST", "/v1/calls", long)
        assert (await admin.call("bot.nap", {"seconds": 0.1}))["result"] == 1
        assert (await admin.call("bot.race"))["result"] == "worked"
        assert "has no zone" in (await admin.call("bot.naive"))["error"]["message"]
        asleep = await queued_for(admin, call, "sleep")
        assert (asleep["attempt"], "error" in asleep) == (1, False)

    serving(app, scenario)


def test_reruns_under_a_retry_policy_delay_one_call_and_one_message(serving):
    app = Agent("bot")

    @app.skill(limits=[{"concurrency": 1}])
    def remind() -> None: ...

    @app.skill(retry={"max_attempts": 4, "backoff": "1ms"})
    async def plan() -> None:
        tomorrow = datetime.now(UTC) + timedelta(days=1)
        call = await app.start("bot.remind", at=tomorrow)
        message = await app.send_later("hello", tomorrow, to="bot")
        await app.sleep("a moment", 0.01)
        if app.info.attempt < 4:
            raise ConnectionError
        await app.cancel(call)
        await app.cancel_message(message)

    async def scenario(admin):
        planned = await admin.call("bot.plan")
        assert (planned["status"], planned["attempt"]) == ("succeeded", 4), planned
        journal = await admin.until(f"/v1/calls/{planned['id']}/journal")
        assert [e["status"] for e in journal if e["kind"] in ("child", "sleep")] == [
            "cancelled",
            "over",
        ]
        assert [m["status"] for m in await admin.until("/v1/delayed-messages")] == ["cancelled"]

    serving(app, scenario)
