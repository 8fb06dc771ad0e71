"""JSON whose numbers are written again as they were read."""

import json
from typing import Any

from .._canon import refuse_constant


class _Number(float):
    literal: str


def _number(literal: str) -> float:
    number = _Number(literal)
    number.literal = literal
    return number


def loads(text: str) -> Any:
    try:
        return json.loads(text, parse_float=_number, parse_constant=refuse_constant)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def dumps(value: object) -> str:
    """Takes JSON's types, from `loads` or from an answer of Parley."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumps(k)}:{dumps(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumps, value)) + "]"
    return getattr(value, "literal", "") or json.dumps(value, ensure_ascii=False)
