"""Errors, and the form in which the record keeps them."""

import contextlib
import traceback
from collections.abc import Iterator
from typing import Any

from . import api
from ._client import Problem

MAX_TEXT = 16_000
MAX_ATTRIBUTE = 1000


class Failure(Exception):
    """Raise it to give a call's error a code, or to ask for another attempt.

    A protected tool gives `acted=False` if it is sure that it did nothing. A call that has failed
    raises it too.
    """

    def __init__(
        self,
        message: str,
        *,
        code: str = "",
        retryable: bool = False,
        details: object = None,
        acted: bool | None = None,
    ) -> None:
        super().__init__(message)
        self.code, self.retryable, self.details, self.acted = code, retryable, details, acted
        # What `acted` said to the last protected tool that raised it, which takes that away.
        self.did_nothing = False


class NotAllowed(PermissionError):
    """A protected tool did not run."""


@contextlib.contextmanager
def exit_as_failure() -> Iterator[None]:
    """Keeps sys.exit, which libraries such as argparse call, from ending every other call too."""
    try:
        yield
    except SystemExit as error:
        cause = f", after: {error.__context__}" if error.__context__ else ""
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        message = f"{frame.f_globals.get('__name__')} called sys.exit({error.code!r}){cause}"
        raise Failure(message, code="SystemExit") from error


def passing(error: BaseException) -> bool:
    """Whether the error comes of an outage or a freeze, and so says nothing of the work."""
    cause = error if isinstance(error, Problem) else error.__cause__
    return isinstance(cause, Problem) and cause.passing


def causes(error: BaseException) -> list[BaseException]:
    """Returns an error with all that led to it."""
    found = [error]
    for each in found:
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        for cause in (each.__cause__, each.__context__, *members):
            if cause is not None and not any(cause is known for known in found):
                found.append(cause)
    return found


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")[-200:]


def _text(text: str) -> str:
    return text.encode(errors="replace").decode()


def describe(error: BaseException) -> dict[str, Any]:
    """Returns an error as a call reports it."""
    if isinstance(error, Failure):
        code, retryable, details = error.code, error.retryable, error.details
    else:
        retryable, details = passing(error), None
        code = error.code if isinstance(error, Problem) else type(error).__name__
    return {
        "message": _text(str(error) or code),
        "code": code,
        "type": "Failure" if type(error) is Failure else _name(type(error)),
        "retryable": retryable,
        "details": details,
        "traceback": _text("".join(traceback.format_exception(error))[-MAX_TEXT:]),
    }


def _plain(value: object) -> bool:
    """Leaves out what is large or nested, such as a request with its credentials."""
    is_text = isinstance(value, str) and value.isprintable() and len(value) <= MAX_ATTRIBUTE
    return is_text or value is None or type(value) in (bool, int)


def preserve(error: BaseException) -> dict[str, Any]:
    """Returns the error of a step or a tool, with what `revive` needs to raise it again."""
    kept = describe(error)
    kept["message"] = kept["message"][:MAX_TEXT]
    attributes = {k: v for k, v in vars(error).items() if k[0] != "_" and _plain(v)}
    arguments = error.args if all(map(_plain, error.args)) else [kept["message"]]
    kept["details"] = {"args": arguments, "attributes": attributes, "details": kept["details"]}
    return kept


def _kinds(base: type[Exception]) -> Iterator[type[Exception]]:
    yield base
    for kind in base.__subclasses__():
        yield from _kinds(kind)


def revive(kept: api.Failure) -> Exception:
    """Returns an error that the same `except` catches. It imports nothing and runs no __init__."""
    details = kept.get("details")
    if not isinstance(details, dict) or "attributes" not in details:
        details = {"args": [kept["message"]], "attributes": {}, "details": details}
    if kept.get("code") == "CancelledError":
        # A timeout around the tool is what cancelled it.
        return TimeoutError()
    error = Failure(
        kept["message"],
        code=kept.get("code", ""),
        retryable=kept.get("retryable", False),
        details=details["details"],
    )
    error.did_nothing = details["attributes"].get("did_nothing", False)
    for kind in _kinds(Exception):
        if _name(kind) == kept.get("type"):
            # Some kinds cannot be made, or shown, without what was left out.
            with contextlib.suppress(TypeError, AttributeError):
                same = kind.__new__(kind)
                same.args = tuple(details["args"])
                vars(same).update(vars(error) if issubclass(kind, Failure) else {})
                vars(same).update(details["attributes"])
                str(same)
                return same
    return error
