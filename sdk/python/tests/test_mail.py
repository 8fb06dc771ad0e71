import asyncio
import contextlib
import sys
import time

import httpx
import pytest
from parley import Agent, Client

REPLICA = """
import os, sys, time
from parley import Agent

app = Agent("bot", claim_ttl=2)

@app.on_message
def heard(message):
    print(message.data, os.getpid(), flush=True)
    if message.data == "slow":
        time.sleep(3)

app.run()
"""


async def send(admin, payload):
    await admin.request("POST", "/v1/messages", {"to": "bot", "payload": payload})


def echoing(**options):
    app = Agent("bot", **options)

    @app.skill()
    def echo(n: int):
        return n

    return app


@pytest.mark.parametrize("server", [["--mail-retry=600ms"]], indirect=True)
def test_a_message_that_keeps_failing_is_parked_and_can_be_sent_again(serving):
    app, tries, mended = Agent("bot"), asyncio.Queue(), asyncio.Event()

    @app.on_message
    async def fragile(message):
        await app.send(message.data, to="sink")
        tries.put_nowait(message.data)
        if message.data == "bad" and not mended.is_set():
            raise ConnectionError("no database")

    async def scenario(admin):
        await admin.request("POST", "/v1/agents", {"id": "sink"})
        await send(admin, "bad")
        await send(admin, "good")
        assert [await tries.get() for _ in range(4)] == ["bad", "bad", "bad", "good"]
        [letter] = [letter async for letter in admin.dead_letters("bot")]
        assert letter["error"] == "ConnectionError: no database"
        recipients = await admin.request("GET", f"/v1/events/{letter['event']}/recipients")
        assert recipients["items"][0]["status"] == "parked"

        mended.set()
        await admin.retry_dead_letter(letter)
        assert await tries.get() == "bad"
        forwarded = await admin.request("GET", "/v1/agents/sink/inbox")
        assert [event["data"] for event in forwarded["items"]] == ["bad", "good"]

    serving(app, scenario)


@pytest.mark.parametrize("server", [["--mail-retry=0"]], indirect=True)
def test_a_dead_letter_can_be_discarded(serving):
    app = Agent("bot")

    @app.on_message
    def broken(message):
        raise ValueError(message.data)

    async def scenario(admin):
        await send(admin, "bad")
        while not (letters := [letter async for letter in admin.dead_letters()]):
            await asyncio.sleep(0.05)
        await admin.discard_dead_letter(letters[0], "a test")
        recipients = await admin.request("GET", f"/v1/events/{letters[0]['event']}/recipients")
        assert recipients["items"][0]["status"] == "discarded"

    serving(app, scenario)


def test_what_has_expired_behind_a_slow_message_is_not_handled(serving):
    app, seen, proceed = Agent("bot"), asyncio.Queue(), asyncio.Queue()

    @app.on_message
    async def slow(message):
        seen.put_nowait(message.data)
        await proceed.get()

    async def scenario(admin):
        # The first holds the reader up, so that the rest come in one page.
        await send(admin, "first")
        assert await seen.get() == "first"
        await send(admin, "slow")
        await admin.request("POST", "/v1/messages", {"to": "bot", "payload": "stale", "ttl": "2s"})
        await send(admin, "last")
        proceed.put_nowait(None)
        assert await seen.get() == "slow"
        while len((await admin.request("GET", "/v1/agents/bot/inbox"))["items"]) > 2:
            await asyncio.sleep(0.05)
        proceed.put_nowait(None)
        proceed.put_nowait(None)
        assert await seen.get() == "last"

    serving(app, scenario)


def test_an_agent_with_no_handler_keeps_its_mail_and_serves_calls(serving):
    async def scenario(admin):
        await send(admin, "kept")
        assert (await admin.call("bot.echo", {"n": 7}))["result"] == 7
        inbox = await admin.request("GET", "/v1/agents/bot/inbox")
        assert [event["data"] for event in inbox["items"]] == ["kept"]

    serving(echoing(), scenario)


def test_calls_are_served_and_withdrawn_while_a_handler_waits(serving):
    app, over, seen = echoing(claim_ttl=600), asyncio.Event(), asyncio.Queue()

    @app.on_message
    async def wait(message):
        seen.put_nowait("message")
        await over.wait()

    @app.skill()
    async def linger():
        seen.put_nowait("began")
        with contextlib.suppress(asyncio.CancelledError):
            await over.wait()
        seen.put_nowait("ended")

    async def scenario(admin):
        await send(admin, 1)
        assert await seen.get() == "message"
        assert (await admin.call("bot.echo", {"n": 7}))["result"] == 7
        call = await admin.request("POST", "/v1/calls", {"target": "bot.linger", "input": {}})
        assert await seen.get() == "began"
        await admin.request("POST", f"/v1/calls/{call['id']}/cancel")
        assert await seen.get() == "ended"
        over.set()

    serving(app, scenario)


def test_replicas_share_their_mail_and_take_over(as_admin, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    handled, replicas = asyncio.Queue(), {}

    async def run():
        replica = await asyncio.create_subprocess_exec(
            sys.executable, "-c", REPLICA, stdout=asyncio.subprocess.PIPE
        )
        replicas[str(replica.pid)] = replica
        try:
            async for line in replica.stdout:
                handled.put_nowait(line.decode().split())
        finally:
            with contextlib.suppress(ProcessLookupError):
                replica.kill()
            await replica.wait()

    async def scenario(admin):
        running = [asyncio.create_task(run()) for _ in range(3)]
        await admin.until("/v1/agents")
        while len((await admin.request("GET", "/v1/agents/bot/tokens"))["items"]) < 3:
            await asyncio.sleep(0.05)
        for payload in [*range(100), "slow", "next", "slow", "last"]:
            await send(admin, payload)
        assert [(await handled.get())[0] for _ in range(100)] == [str(n) for n in range(100)]

        # One that is told to stop finishes its message, though that takes longer than its lease.
        _, stopped = await handled.get()
        replicas[stopped].terminate()
        data, killed = await handled.get()
        assert data == "next" and killed != stopped
        assert await handled.get() == ["slow", killed]
        replicas[killed].kill()
        assert [(await handled.get())[0] for _ in range(2)] == ["slow", "last"]
        for task in running:
            task.cancel()
        await asyncio.wait(running)

    as_admin(scenario)


def test_a_busy_client_uses_a_socket_and_a_quick_handler_acks_many_at_once(serving, server):
    app, seen, total = Agent("bot"), [], 400

    @app.on_message
    async def note(message):
        seen.append(message.data)

    async def scenario(admin):
        sent = 0
        while sent < total or not admin._socket._heard:
            await send(admin, sent)
            sent += 1
        server.kill()
        server.start()
        await asyncio.gather(*(send(admin, "burst") for _ in range(total)))
        while (await admin.request("GET", "/v1/agents/bot/inbox"))["items"]:
            await asyncio.sleep(0.05)
        assert list(dict.fromkeys(seen)) == [*range(sent), "burst"]
        assert (await admin.request("GET", "/v1/mesh"))["message_count"] == sent + total
        acks = [ack async for ack in admin.items("/v1/events", type="parley.inbox.*")]
        assert 0 < len(acks) < sent + total // 2

    serving(app, scenario)


def test_a_handler_that_blocks_the_loop_holds_back_no_earlier_ack(serving):
    app, left = Agent("bot", claim_ttl=2), []
    inbox = f"{Client().url}/v1/agents/bot/inbox"

    @app.on_message
    async def block(message):
        if message.data == "first":
            for payload in [*range(10), "block"]:
                await send(app.client, payload)
        while message.data == "block" and left != ["block"]:
            headers = {"Authorization": f"Bearer {app.client.token}"}
            mail = httpx.get(inbox, headers=headers, trust_env=False).json()
            left[:] = [event["data"] for event in mail["items"]]
            assert time.monotonic() < deadline

    async def scenario(admin):
        await send(admin, "first")
        while left != ["block"]:
            await asyncio.sleep(0.05)
        assert time.monotonic() < deadline

    deadline = time.monotonic() + 30
    serving(app, scenario)


@pytest.mark.parametrize("server", [["--erasable"]], indirect=True)
def test_a_message_that_was_erased_reaches_no_handler(as_admin, serving):
    app, heard = Agent("bot"), []

    @app.on_message
    def note(message):
        heard.append(message.data)

    async def erase(admin):
        await admin.request("POST", "/v1/agents", {"id": "bot"})
        await send(admin, "forget me")
        erasure = await admin.routes.erase({"containing": "forget me", "reason": "a test"})
        assert (await admin.routes.get_erasure(erasure["id"], wait="50s"))["status"] == "done"
        await send(admin, "keep me")

    async def listen(admin):
        while not heard:
            await asyncio.sleep(0.02)

    as_admin(erase)
    serving(app, listen)
    assert heard == ["keep me"]
