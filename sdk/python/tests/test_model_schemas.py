import json
from pathlib import Path

import pytest
from parley.ai import _schemas as schemas

VECTORS = json.loads((Path(__file__).parents[2] / "testdata/model_schemas.json").read_text())


@pytest.fixture
def server():
    """These tests need none."""


def reduced(reduce, whole):
    try:
        return reduce(whole)
    except schemas.Inexpressible as error:
        return str(error)


@pytest.mark.parametrize("vector", VECTORS["answers"], ids=lambda vector: vector["name"])
def test_an_answers_schema_is_reduced_as_in_every_sdk(vector):
    whole, wrapped = schemas.for_answer(vector["schema"])
    assert wrapped == vector.get("wrapped", False)
    assert reduced(schemas.for_openai, whole) == vector["openai"]
    assert reduced(schemas.for_anthropic, whole) == vector["anthropic"]
    schemas.drop_nulls(whole, vector.get("written"))
    assert vector.get("written") == vector.get("read")


@pytest.mark.parametrize("vector", VECTORS["tools"], ids=lambda vector: vector["name"])
def test_a_tools_schema_is_shown_as_in_every_sdk(vector):
    assert schemas.for_tool(vector["schema"]) == (vector["shown"], vector.get("wrapped", False))
