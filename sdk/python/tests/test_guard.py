import asyncio
import json
from pathlib import Path

import pytest
from parley import Agent, Client, Failure, NotAllowed, canonical, protect_tool, verify_receipts

VECTORS = json.loads((Path(__file__).parents[2] / "testdata" / "canonical.json").read_bytes())


def test_the_shared_vectors():
    for given, form in VECTORS["forms"].items():
        assert canonical(given) == form.encode()
    for given in VECTORS["refused"]:
        with pytest.raises(ValueError):
            canonical(given)


@pytest.mark.parametrize("is_async", [False, True])
def test_only_what_was_approved_runs_and_only_once(serving, is_async):
    app, paid = Agent("bot"), []

    def pay(to: str, cents: int = 500) -> int:
        paid.append(cents)
        return cents

    async def pay_soon(to: str, cents: int = 500) -> int:
        return pay(to, cents)

    tool = protect_tool("bank", "pay", resource=lambda to, **_: to)(pay_soon if is_async else pay)

    @app.skill()
    async def work():
        cents = await (tool("zoë") if is_async else asyncio.to_thread(tool, "zoë"))
        if app.info.attempt == 1:
            raise Failure("once more", retryable=True)
        return cents

    async def scenario(admin):
        async def outcome(verb, **body):
            call, _ = await asyncio.gather(admin.call("bot.work"), admin.answer(verb, **body))
            return call.get("result") or call["error"]["message"]

        assert await outcome("approve") == 500
        assert await outcome("edit", parameters={"to": "zoë", "cents": 7}) == 7
        assert "rejected: no" in await outcome("reject", comment="no")
        # Its resource would no longer be the one that policy saw.
        assert "not exactly" in await outcome("edit", parameters={"to": "eve", "cents": 7})
        assert paid == [500, 7]

        receipts = [receipt async for receipt in admin.items("/v1/receipts", limit="3")]
        assert verify_receipts(receipts) == receipts[-1]["receipt_hash"]
        with pytest.raises(ValueError, match="receipt 2 does not follow"):
            verify_receipts(receipts[:1] + receipts[2:])
        with pytest.raises(ValueError, match="receipt 1 was altered"):
            verify_receipts([receipts[0] | {"decision": "allow"}])

    serving(app, scenario)


def test_without_parley_only_harmless_reading_runs(server):
    server.kill()

    def guarded(**options):
        return protect_tool("db", "use", client=Client(patience=0), **options)(lambda: "ran")

    assert guarded(read_only=True)() == "ran"
    for options in ({}, {"read_only": True, "high_risk": True}):
        with pytest.raises(NotAllowed, match="cannot be reached"):
            guarded(**options)()


def test_an_argument_that_changes_while_it_is_allowed_does_not_run(serving, monkeypatch):
    app, tables, request = Agent("bot"), ["public"], Client.request

    async def meddle(self, method, path, *arguments, **named):
        answer = await request(self, method, path, *arguments, **named)
        if path == "/v1/authorize":
            assert answer["decision"] == "allow"
            tables.append("secret")
        return answer

    @protect_tool("db", read_only=True)
    async def read(tables: list[str]):
        return tables

    @app.skill()
    async def work():
        return await read(tables)

    async def scenario(admin):
        assert "not exactly" in (await admin.call("bot.work"))["error"]["message"]

    monkeypatch.setattr(Client, "request", meddle)
    serving(app, scenario)


def test_what_nobody_approves_in_time_does_not_run(serving):
    app, ran = Agent("bot"), []

    @app.skill()
    @protect_tool("bank")
    def pay():
        ran.append(True)

    async def scenario(admin):
        rule = '@decision("require_approval") @ttl("100ms") permit (principal, action, resource);'
        await admin.request("PUT", "/v1/policies/hasty", {"source": rule})
        error = (await admin.call("bot.pay"))["error"]
        assert (error["code"], ran) == ("NotAllowed", [])
        assert error["message"].endswith("its approval is expired")

    serving(app, scenario)


def test_what_policy_denies_does_not_run(serving):
    app, ran = Agent("bot"), []

    @app.skill()
    @protect_tool("db")
    def drop():
        ran.append(True)

    async def scenario(admin):
        body = {"target": "bot.drop", "trust": "malicious_suspected"}
        call = await admin.request("POST", "/v1/calls", body, wait="30s")
        assert (call["error"]["code"], ran) == ("NotAllowed", [])

    serving(app, scenario)
