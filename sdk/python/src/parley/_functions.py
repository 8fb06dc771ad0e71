"""Plain functions, and the schemas that their annotations give."""

import asyncio
import inspect
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from itertools import islice
from types import GenericAlias
from typing import (
    Annotated,
    Any,
    TypedDict,
    TypeVar,
    Unpack,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo

from . import api
from ._errors import Failure, exit_as_failure
from ._models import Info
from ._numbers import validate
from ._threads import in_thread

F = TypeVar("F", bound=Callable[..., Any])

# A generator may never end.
MAX_ITEMS = 1_000_000
ITERATORS = (Iterator, Iterable, Generator, AsyncIterator, AsyncIterable, AsyncGenerator)


class Options(TypedDict, total=False):
    name: str
    consent: str
    # As for POST /v1/triggers, without a target.
    triggers: Sequence[api.Definition]
    # It also serves agents that call it without its triggers, so their calls keep their own trust.
    direct: bool
    # As when a function is declared. With a retry policy, any exception gets another attempt.
    retry: api.RetryPolicy
    limits: Sequence[api.Limit]
    # Turns a trigger's payload into the function's arguments.
    transform: Callable[[Any], object]


def _is_method(function: Callable[..., Any]) -> bool:
    """Whether its first parameter is the instance or the class that it has yet to be bound to."""
    owner = function.__qualname__.rpartition(".")[0]
    first = next(iter(inspect.signature(function).parameters), "")
    return first in ("self", "cls") and bool(owner) and not owner.endswith("<locals>")


def _field(name: str, hint: Any, default: object) -> tuple[Any, Any]:
    # An alias lets a parameter be called schema or json, which a model's field cannot.
    if isinstance(default, FieldInfo):
        return Annotated[hint, default], Field(alias=name)
    return hint, Field(... if default is inspect.Parameter.empty else default, alias=name)


def _as_returned(hint: Any) -> Any:
    """What is yielded is returned as a list."""
    if (get_origin(hint) or hint) in ITERATORS:
        return GenericAlias(list, get_args(hint)[:1] or (Any,))
    return hint


class Signature:
    """A function's parameters, but for a method's first, as one JSON object, and its result."""

    def __init__(self, function: Callable[..., Any]) -> None:
        hints = get_type_hints(function, include_extras=True)
        self._whole, self.is_method = inspect.signature(function), _is_method(function)
        self.parameters = dict(list(self._whole.parameters.items())[self.is_method :])
        fields: dict[str, Any] = {}
        for number, (name, parameter) in enumerate(self.parameters.items()):
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{function.__name__}: {parameter} cannot be given by name")
            fields[f"p{number}"] = _field(name, hints.get(name, Any), parameter.default)
        self.model = create_model(
            function.__name__, __config__=ConfigDict(extra="forbid"), **fields
        )
        self._input: TypeAdapter[Any] = TypeAdapter(self.model)
        self.result: TypeAdapter[Any] = TypeAdapter(_as_returned(hints.get("return", Any)))

    def arguments(self, given: object) -> dict[str, Any]:
        checked = validate(self._input, given)
        return {name: value for name, (_, value) in zip(self.parameters, checked, strict=True)}

    def bind(
        self, arguments: Sequence[object], named: Mapping[str, object]
    ) -> tuple[list[object], dict[str, Any]]:
        """Returns a method's instance, if there is one, and the other arguments by name."""
        bound = self._whole.bind(*arguments, **named)
        bound.apply_defaults()
        by_name = {name: bound.arguments[name] for name in self.parameters}
        for name, value in by_name.items():
            if isinstance(value, FieldInfo) and value.is_required():
                raise TypeError(f"missing a required argument: {name!r}")
            if isinstance(value, FieldInfo):
                by_name[name] = value.get_default(call_default_factory=True)
        return list(bound.args[: self.is_method]), by_name


def _bounded(items: list[Any]) -> list[Any]:
    if len(items) > MAX_ITEMS:
        raise Failure(f"it yields more than {MAX_ITEMS} items", code="too_large")
    return items


def _listed(result: object) -> Any:
    return _bounded(list(islice(result, MAX_ITEMS + 1))) if isinstance(result, Iterator) else result


async def invoke(function: Callable[..., Any], *arguments: object, **named: object) -> Any:
    """Runs a function to its end, and a generator too.

    One that is not async runs in a thread, so that it holds up no other.
    """
    with exit_as_failure():
        if inspect.iscoroutinefunction(function):
            result = function(*arguments, **named)
        else:
            errand = in_thread(lambda: _listed(function(*arguments, **named)))
            result = await asyncio.wrap_future(errand)
        if inspect.isawaitable(result):
            result = _listed(await result)
        if not isinstance(result, AsyncIterator):
            return result
        items = []
        async for item in result:
            items.append(item)
            _bounded(items)
        return items


class Function:
    def __init__(self, kind: str, run: Callable[..., Any], options: Options) -> None:
        self.kind, self.run, self.options, self.signature = kind, run, options, Signature(run)
        if self.signature.is_method:
            raise TypeError(f"{run.__qualname__} needs an instance: app.skill()(instance.method)")

    def declaration(self, name: str) -> dict[str, Any]:
        return {
            "name": name,
            "kind": self.kind,
            "description": inspect.getdoc(self.run) or "",
            "consent": self.options.get("consent", ""),
            "direct": self.options.get("direct", False),
            "input_schema": self.signature.model.model_json_schema(),
            "output_schema": self.signature.result.json_schema(mode="serialization"),
            **{name: value for name, value in self.options.items() if name in ("retry", "limits")},
        }

    async def __call__(self, info: Info, given: Any) -> Any:
        # This goes by who called, so that no agent's input can pose as a delivery.
        if info.caller.startswith("trigger:"):
            info.delivery = given["_meta"]
            given = self.options.get("transform", self._from_payload)(given["event"])
        try:
            arguments = self.signature.arguments(given)
        except ValidationError as error:
            raise Failure(str(error), code="invalid_input") from error
        try:
            return await invoke(self.run, **arguments)
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # Nobody has stopped the call, so giving it back would only run it again for ever.
            raise Failure("it awaited what was cancelled", code="CancelledError") from error

    def _from_payload(self, payload: Any) -> object:
        names = list(self.signature.parameters)
        if len(names) == 1:
            return {names[0]: payload}
        return {name: payload[name] for name in names if name in payload}


class AgentRouter:
    """A group of functions, which are named <prefix>_<name>."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = f"{prefix}_" if prefix else ""
        self._functions: dict[str, Function] = {}

    def reasoner(self, **options: Unpack[Options]) -> Callable[[F], F]:
        """Declares a function that uses a model's judgement."""
        return self._declare("reasoner", options)

    def skill(self, **options: Unpack[Options]) -> Callable[[F], F]:
        """Declares a function of plain code."""
        return self._declare("skill", options)

    def include_router(self, router: "AgentRouter") -> None:
        """Takes in the functions that another router has so far."""
        for name, function in router._functions.items():
            self._add(name, function)

    def _declare(self, kind: str, options: Options) -> Callable[[F], F]:
        def decorate(run: F) -> F:
            self._add(options.get("name", run.__name__), Function(kind, run, options))
            return run

        return decorate

    def _add(self, name: str, function: Function) -> None:
        if self._functions.setdefault(self._prefix + name, function) is not function:
            raise ValueError(f"{self._prefix + name} is declared twice")
