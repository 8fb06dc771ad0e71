"""Ordinary Python does what it seems to, or says why not."""

import argparse
import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from decimal import Decimal
from typing import Annotated

import httpx
import pytest
from parley import Agent, Client, Failure, NotAllowed, Problem, protect_tool
from pydantic import BaseModel, Field


def test_what_is_too_large_fails_at_once(serving):
    app, runs = Agent("bot"), []

    def large():
        runs.append(1)
        return "x" * 30_000_000

    app.skill()(large)

    @app.skill()
    async def step():
        await app.step("large", large)

    @app.skill()
    async def caught():
        with pytest.raises(Problem):
            await app.step("large", large)
        if app.info.attempt == 1:
            await app.step("other", lambda: 1)
            raise Failure("once more", retryable=True)

    async def scenario(admin):
        for function in ("large", "step"):
            call = await admin.call(f"bot.{function}")
            assert (call["error"]["code"], call["attempt"]) == ("too_large", 1)
        assert (await admin.call("bot.caught"))["status"] == "succeeded"
        assert len(runs) == 3

    serving(app, scenario)


class Line(BaseModel):
    price: Decimal


def test_a_decimal_keeps_its_digits(serving):
    app = Agent("bot")
    # The pattern that some releases of pydantic give a Decimal.
    lookahead = {"pattern": r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"}

    @app.skill()
    def price(line: Line, rate: Annotated[Decimal, Field(json_schema_extra=lookahead)]) -> Decimal:
        return line.price * rate

    async def scenario(admin):
        for number in ("19.99", '"0.10"', "12345678901234567.89"):
            given = f'{{"line":{{"price":{number}}},"rate":"1"}}'
            async with httpx.AsyncClient(trust_env=False) as http:
                call = await http.post(
                    f"{admin.url}/v1/calls?wait=30s",
                    content=f'{{"target":"bot.price","input":{given}}}',
                    headers={"Authorization": f"Bearer {admin.token}"},
                )
            assert call.json()["result"] == number.strip('"')
        with pytest.raises(Problem, match="rate"):
            await admin.call("bot.price", {"line": {"price": 1}, "rate": "-."})

    serving(app, scenario)


def test_a_field_as_a_default_is_a_field(serving):
    app = Agent("bot")

    @protect_tool("web", read_only=True)
    def fetch(text: str = Field(), tags: list[str] = Field(default_factory=list)):  # noqa: B008
        return [text, tags]

    @app.skill()
    def search(text: str = Field(description="What to find"), limit: int = Field(5, ge=1)):
        return [limit, *fetch(text)]

    async def scenario(admin):
        assert (await admin.call("bot.search", {"text": "a"}))["result"] == [5, "a", []]
        for unfit in ({}, {"text": "a", "limit": -1}):
            with pytest.raises(Problem):
                await admin.call("bot.search", unfit)
        schema = (await admin.request("GET", "/v1/agents/bot"))["functions"][0]["input_schema"]
        assert schema["properties"]["text"]["description"] == "What to find"
        assert (schema["required"], schema["properties"]["limit"]["minimum"]) == (["text"], 1)

    serving(app, scenario)
    with pytest.raises(TypeError, match="text"):
        fetch()


def test_the_items_of_a_generator_arrive(serving):
    app = Agent("bot")

    @app.skill()
    def plain() -> Iterator[int]:
        yield from (1, 2, 3)

    @app.skill()
    async def later() -> AsyncIterator[int]:
        for n in plain():
            yield n

    @app.skill()
    def echo(items: list[int]):
        return {"items": iter(items)}

    @app.skill()
    async def passed_on():
        await app.memory.set("k", plain())
        echoed = await app.call("bot.echo", {"items": plain()})
        return [await app.memory.get("k"), await app.step("s", plain), echoed["items"]]

    @protect_tool("web", read_only=True)
    def fetch(items):
        return list(items)

    @app.skill()
    def to_a_tool():
        with pytest.raises(NotAllowed, match="iterator"):
            fetch(plain())

    async def scenario(admin):
        for function in ("plain", "later"):
            assert (await admin.call(f"bot.{function}"))["result"] == [1, 2, 3]
        assert (await admin.call("bot.passed_on"))["result"] == [[1, 2, 3]] * 3
        assert (await admin.call("bot.to_a_tool"))["status"] == "succeeded"

    serving(app, scenario)
    with pytest.raises(TypeError, match="generator"):
        protect_tool("bank")(plain)


def test_an_exit_ends_only_its_own_call(serving):
    app, go_on = Agent("bot"), asyncio.Event()

    @app.skill()
    def plain():
        argparse.ArgumentParser().parse_args(["--unknown"])

    @app.skill()
    async def later():
        plain()

    @app.skill()
    async def in_a_task():
        await asyncio.gather(later(), asyncio.to_thread(plain))

    @app.skill()
    async def cancelled():
        task = asyncio.create_task(asyncio.sleep(60))
        task.cancel()
        await task

    @app.skill()
    async def beside():
        await go_on.wait()

    async def scenario(admin):
        other = asyncio.create_task(admin.call("bot.beside"))
        for function in ("plain", "later", "in_a_task"):
            call = await admin.call(f"bot.{function}")
            assert (call["error"]["code"], call["attempt"]) == ("SystemExit", 1)
            assert call["error"]["message"] == "argparse called sys.exit(2)"
        assert (await admin.call("bot.cancelled"))["error"]["code"] == "CancelledError"
        go_on.set()
        assert (await other)["status"] == "succeeded"

    serving(app, scenario)


def test_a_method_can_be_protected(serving):
    app = Agent("bot")

    class Bank:
        def __init__(self):
            self.paid = []

        @protect_tool("bank", resource=lambda to, cents: to)
        async def pay(self, to: str, cents: int = 500) -> int:
            self.paid.append(cents)
            return cents

        @classmethod
        @protect_tool("bank", read_only=True)
        def name(cls) -> str:
            return cls.__name__

    bank = Bank()

    @app.skill()
    async def work():
        return [await bank.pay("zoë"), await asyncio.to_thread(bank.name)]

    async def scenario(admin):
        edit = admin.answer("edit", parameters={"to": "zoë", "cents": 7})
        call, _ = await asyncio.gather(admin.call("bot.work"), edit)
        assert (call["result"], bank.paid) == ([7, "Bank"], [7])

    serving(app, scenario)
    with pytest.raises(TypeError, match="instance"):
        app.skill()(Bank.pay)


def test_a_local_server_is_reached_without_the_proxy(monkeypatch):
    async def ask():
        async with asyncio.timeout(10), Client() as client:
            return await client.request("GET", "/v1/agents")

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        assert asyncio.run(ask())["items"] == []


@pytest.mark.parametrize("page", [b"null", b"502", b"[1]", b"<html>"])
def test_a_proxys_error_page_is_a_problem_with_its_status(page):
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: %d\r\n\r\n%s" % (len(page), page))
        writer.close()

    async def ask():
        async with await asyncio.start_server(answer, "127.0.0.1") as proxy:
            url = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
            async with Client(url, token="t") as client:
                await client.request("GET", "/v1/agents")

    with pytest.raises(Problem, match="answered 403"):
        asyncio.run(ask())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_token_is_read_as_windows_saves_it(server, encoding):
    saved = server.data / "admin.token"
    token = saved.read_text().strip()
    saved.write_text(token + "\r\n", encoding=encoding)
    assert Client().token == token


def test_memory_says_that_a_call_has_no_session(serving):
    app = Agent("bot")

    @app.skill()
    async def recall():
        return await app.memory_in("session").get("k")

    async def scenario(admin):
        assert "no session" in (await admin.call("bot.recall"))["error"]["message"]

    serving(app, scenario)
