import asyncio

import httpx
from parley import Agent, Failure


def test_output_reaches_a_parent_a_client_and_a_page(serving, server):
    app, heard = Agent("bard"), asyncio.Event()
    verse = "Rosés 🌹 " * 5000

    @app.skill()
    def sing() -> int:
        if app.info.attempt == 1:
            app.emit("Ahem")
            raise Failure("out of tune", retryable=True)
        for letter in verse:
            app.emit(letter)
        return 7

    @app.skill()
    async def hum() -> int:
        app.emit("before ")
        await heard.wait()
        server.kill()
        app.emit("after")
        await asyncio.to_thread(server.start)
        return 8

    @app.skill()
    async def relay() -> int:
        def repeat(item):
            heard.set()
            app.emit(item.text.upper())

        return await app.call("bard.hum", on_output=repeat)

    @app.skill()
    async def ramble() -> int:
        for _ in range(50):
            app.emit("x" * 100_000)
        return 9

    async def scenario(admin):
        async def story(function):
            call = await admin.request("POST", "/v1/calls", {"target": f"bard.{function}"})
            items = [item async for item in admin.output(call["id"])]
            text = "".join(item.text or f"[{item.type}]" for item in items)
            return call["id"], text, items[-1].result

        sung, text, result = await story("sing")
        assert (text, result) == (f"Ahem[restart]{verse}[end]", 7)
        pieces = await admin.request("GET", "/v1/events", type="parley.output.written.v1")
        assert "next" not in pieces
        assert (await story("relay"))[1:] == ("BEFORE AFTER[end]", 8)
        _, text, result = await story("ramble")
        assert (len(text), text.lstrip("x"), result) == ((4 << 20) + 16, "[truncated][end]", 9)

        async with httpx.AsyncClient(trust_env=False, timeout=60) as page:
            assert "Ahem" in (await page.get((await admin.output_token(sung))["url"])).text

    serving(app, scenario)
