import asyncio

from parley import Agent, Failure, protect_tool


def test_each_answer_stays_with_its_own_step(serving):
    app, runs = Agent("bot"), []

    async def ask():
        return (await app.pause("Go on?")).status

    @app.skill()
    async def deploy():
        runs.append(staging := await app.step("staging", ask))
        if len(runs) == 1:
            raise Failure("once more", retryable=True)
        return [staging, await app.step("production", ask)]

    async def scenario(admin):
        call = asyncio.create_task(admin.call("bot.deploy"))
        await admin.answer("approve")
        await admin.answer("reject")
        assert (await call)["result"] == ["approved", "rejected"]

    serving(app, scenario)


def test_an_allowed_action_is_never_begun_again(serving):
    app, begun, errors = Agent("bot"), [], asyncio.Queue()

    @app.skill()
    @protect_tool("bank")
    async def pay():
        begun.append(True)
        raise Failure("no answer from the bank", retryable=True)

    @app.on_message
    async def handle(message):
        try:
            await pay()
        except Exception as error:
            errors.put_nowait(str(error))
            raise

    async def scenario(admin):
        await admin.request(
            "PUT", "/v1/policies/open", {"source": "permit (principal, action, resource);"}
        )
        assert "an earlier run began it" in (await admin.call("bot.pay"))["error"]["message"]
        await admin.request("POST", "/v1/messages", {"to": "bot", "payload": 1})
        assert "no answer" in await errors.get()
        assert "an earlier run began it" in await errors.get()
        assert len(begun) == 2

    serving(app, scenario)


def test_a_read_is_asked_for_again(serving):
    app, reads = Agent("bot"), []

    @app.skill()
    @protect_tool("bank", read_only=True)
    async def read():
        reads.append(True)
        if len(reads) == 1:
            raise Failure("once more", retryable=True)
        return len(reads)

    async def scenario(admin):
        rule = '@decision("require_approval") permit (principal, action, resource);'
        await admin.request("PUT", "/v1/policies/careful", {"source": rule})
        call = asyncio.create_task(admin.call("bot.read"))
        await admin.answer("approve")
        await admin.answer("approve")
        assert (await call)["result"] == 2

    serving(app, scenario)


def test_steps_cannot_share_a_name(serving):
    app = Agent("bot")

    @app.skill()
    async def twice():
        return [await app.step("pay", lambda: 1), await app.step("pay", lambda: 2)]

    async def scenario(admin):
        assert "a name of its own" in (await admin.call("bot.twice"))["error"]["message"]

    serving(app, scenario)
