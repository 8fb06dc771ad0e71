"""aegis-jcs-1, the canonical JSON that actions and receipts are hashed in."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic_core import to_jsonable_python


class _Literal(str):
    """A number, as it was written."""


def _unique(members: list[tuple[str, Any]]) -> dict[str, Any]:
    unique = dict(members)
    if len(unique) < len(members):
        raise ValueError("an object has a key twice")
    return unique


def refuse_constant(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _write(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_write(k)}:{_write(value[k])}" for k in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_write, value)) + "]"
    return value if isinstance(value, _Literal) else json.dumps(value, ensure_ascii=False)


def canonical(text: str | bytes) -> bytes:
    """Returns the canonical form of JSON text, or raises ValueError."""
    value = json.loads(
        text,
        parse_int=_Literal,
        parse_float=_Literal,
        parse_constant=refuse_constant,
        object_pairs_hook=_unique,
    )
    return _write(value).encode()


def plain(value: object) -> Any:
    """Returns a value as JSON's types, with pydantic's spelling of models, times and the like.

    Whatever is encoded twice goes through this first, since an iterator gives its items only once.
    """
    return to_jsonable_python(value)


def has_iterator(value: object) -> bool:
    """Whether encoding the value would use some of it up."""
    if isinstance(value, dict):
        return any(map(has_iterator, value.values()))
    if isinstance(value, list | tuple):
        return any(map(has_iterator, value))
    return isinstance(value, Iterator)


def encode(value: object) -> bytes:
    text = json.dumps(plain(value), ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.encode()


def digest(value: object) -> str:
    return hashlib.sha256(canonical(encode(value))).hexdigest()


def action_hash(action: Mapping[str, Any]) -> str:
    """Returns the hash of an action's five fields."""
    fields = ("tool", "action", "mutates_state", "parameters")
    return digest({name: action[name] for name in fields} | {"resource": action.get("resource")})


def verify_receipts(receipts: Iterable[Mapping[str, Any]]) -> str:
    """Checks a chain from its start, and returns its last hash.

    A chain that was cut short passes too, so compare that hash with one that you noted earlier.
    Raises ValueError for an empty chain, or naming the first bad receipt.
    """
    previous = ""
    for number, receipt in enumerate(receipts, 1):
        body = {name: value for name, value in receipt.items() if name != "receipt_hash"}
        if digest(body) != receipt.get("receipt_hash"):
            raise ValueError(f"receipt {number} was altered")
        if receipt.get("prev_receipt_hash") != previous:
            raise ValueError(f"receipt {number} does not follow the one before it")
        previous = receipt["receipt_hash"]
    if not previous:
        raise ValueError("there are no receipts")
    return previous
