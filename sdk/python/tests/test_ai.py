"""The scenarios that all SDKs share, with a server and a mock of the providers, are in e2e."""

import asyncio
import re
import sys

import pytest
from parley import Failure, NotAllowed, Problem, Unreachable, ai
from parley.ai._tools import MAX_RESULT, gather, use


@pytest.fixture
def server():
    """These tests need none."""


def use_one(function, name="pay"):
    async def work():
        tools = await gather([ai.tool(function, name=name)])
        (known,) = tools
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", known)
        return await use(tools, {"id": "1", "name": known, "arguments": ""})

    return asyncio.run(work())


def raising(error, cause):
    async def pay():
        raise error from cause

    return pay


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (ai.ToolError("no"), None),
        (NotAllowed("no"), None),
        (NotAllowed("no"), Problem(403, "policy_denied", "")),
        (Failure("no", code="NotAllowed"), None),
    ],
)
def test_a_refusal_goes_back_to_the_model(error, cause):
    assert use_one(raising(error, cause)) == {"id": "1", "text": "no", "is_error": True}


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (NotAllowed(), Unreachable("")),
        (NotAllowed(), Problem(409, "stale_attempt", "")),
        (NotAllowed(), Problem(403, "agent_frozen", "")),
        (Problem(404, "not_found", ""), None),
        (Failure("", code="timeout"), None),
    ],
)
def test_no_other_error_does(error, cause):
    with pytest.raises(type(error)):
        use_one(raising(error, cause))


def test_a_name_and_a_result_are_cut_to_fit():
    result = use_one(lambda: "é" * (MAX_RESULT + 1), "a.b" * 30)
    assert result["text"] == "é" * MAX_RESULT + "\n[The rest is left out.]"


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(Failure, match=re.escape("parley-sdk[openai]")):
        asyncio.run(ai.ask("Well?", model="openai/small"))


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="max_turn"):
        asyncio.run(ai.ask("Well?", model="openai/small", max_turn=1))
