"""A prompt, and the exchanges that follow from it."""

import inspect
import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypedDict, TypeVar, Unpack, overload

from pydantic import TypeAdapter

from .._canon import digest, encode
from .._deeds import Deeds, ToolCall, working_for
from .._errors import Failure
from .._numbers import parse_float, validate
from . import _anthropic, _openai
from ._exchange import Report, exchange, repeatable_step
from ._provider import Message, Reply, Request, Send, complete
from ._schemas import Schema, drop_nulls, for_answer
from ._tools import Tool, Tools, gather, use

T = TypeVar("T")

PROVIDERS: dict[str, Send] = {"openai": _openai.send, "anthropic": _anthropic.send}
# Keeps a long prompt from making its step too large to record, after its answer is paid for.
MAX_RECORDED_PROMPT = 1 << 20
# The fields of a provider's request that the loop and the budgets depend on.
OWN_FIELDS = {
    *("model", "messages", "system", "tools", "stream", "n"),
    *("max_tokens", "max_completion_tokens", "response_format"),
}


class AskOptions(TypedDict, total=False):
    # openai/NAME or anthropic/NAME
    model: str
    system: str
    # What was said before the prompt. Each has a role, which is user or assistant, and a text.
    history: Sequence[Mapping[str, str]]
    tools: Sequence[Tools | Callable[..., Any]]
    # Gets each piece of the answer's text. An exchange that is replayed gives all its text at once.
    on_text: Callable[[str], object]
    temperature: float
    # The provider's own fields, such as reasoning_effort or thinking.
    extra: Mapping[str, Any]
    # Of each answer, with the model's thinking.
    max_tokens: int
    max_turns: int
    # Of all the exchanges, in and out.
    max_total_tokens: int


@overload
async def ask(prompt: str, *, schema: type[T], **options: Unpack[AskOptions]) -> T: ...


@overload
async def ask(prompt: str, **options: Unpack[AskOptions]) -> str: ...


async def ask(prompt: str, *, schema: Any = None, **options: Unpack[AskOptions]) -> Any:
    """Returns a model's answer, as plain text or as the type `schema`.

    An answer that does not fit is sent back once, with the reason.
    """
    if schema is None:
        conversation = Conversation(prompt, None, options)
        await conversation.offer(options.get("tools", ()))
        return (await conversation.answer())["answer"]
    shape = TypeAdapter(schema)
    derive = getattr(schema, "model_json_schema", shape.json_schema)
    conversation, corrected = Conversation(prompt, derive(), options), False
    await conversation.offer(options.get("tools", ()))
    while True:
        reply = await conversation.answer()
        try:
            return conversation.parse(shape, reply)
        except ValueError as error:
            if corrected:
                message = f"the model's answer does not fit the schema: {error}"
                raise Failure(message, code="model_mismatch") from error
            conversation.send_back(reply, error)
            corrected = True


class Conversation:
    """Its first exchange is known in the journal by what is asked.

    That exchange records a random id, by which the later ones and the uses of tools are known.
    So a rerun finds them whatever has become of the tools, the model or the options.
    """

    def __init__(self, prompt: str, whole: Schema | None, options: AskOptions) -> None:
        _check(options)
        self.provider, _, model = options.get("model", "").partition("/")
        history = [{"role": m["role"], "text": m["text"]} for m in options.get("history", ())]
        messages = [*history, {"role": "user", "text": prompt}]
        extra = dict(options.get("extra", {}))
        if "temperature" in options:
            extra["temperature"] = options["temperature"]
        system, max_tokens = options.get("system", ""), options.get("max_tokens", 8192)
        self.request = Request(model, system, messages, max_tokens, extra)
        self.whole, self.wrapped = whole, False
        if whole is not None:
            self.request.schema, self.wrapped = for_answer(whole)
        self.on_text = options.get("on_text")
        self.max_turns = options.get("max_turns", 20)
        self.max_total_tokens = options.get("max_total_tokens", 500_000)
        self.tools: dict[str, Tool] = {}
        self.deeds, self.turns, self.tokens = Deeds(), 0, 0
        # How many of the messages earlier exchanges have on the record.
        self.recorded = 0

    async def offer(self, sources: Sequence[Tools | Callable[..., Any]]) -> None:
        self.tools = await gather(sources)
        self.request.tools = [
            {"name": t.name, "description": t.description, "schema": t.schema}
            for t in self.tools.values()
        ]

    async def answer(self) -> Reply:
        """Goes on until the model asks for no more tools."""
        while True:
            self.turns += 1
            reply = await self._exchange()
            _check_whole(reply)
            if not reply.get("tool_calls"):
                return reply
            # A tool must not act if the model could not be told what came of it.
            self._check_limits()
            results = []
            for number, call in enumerate(reply["tool_calls"], 1):
                name = f"tool:{self.deeds.id}/{self.turns}/{number}"
                step = await repeatable_step(name, partial(self._use, call))
                self.deeds.actions.update(step.get("actions", ()))
                self.deeds.children.update(step.get("children", {}))
                results.append({k: v for k, v in step.items() if k not in ("actions", "children")})
            self._follow(reply, {"role": "user", "tool_results": results})

    async def _use(self, call: dict[str, str]) -> dict[str, Any]:
        """Records the deeds too, by which a rerun knows what the model has already had done."""
        with working_for(tool_call := ToolCall(self.deeds)):
            result = await use(self.tools, call)
        result["text"] = tool_call.with_remarks(result["text"])
        done = {"actions": tool_call.actions, "children": tool_call.children}
        return result | {kind: ids for kind, ids in done.items() if ids}

    def parse(self, shape: TypeAdapter[T], reply: Reply) -> T:
        if _is_bare(reply):
            return shape.validate_json(reply["answer"])
        value = json.loads(reply["answer"], parse_float=parse_float)
        drop_nulls(self.request.schema or {}, value)
        if self.wrapped and not (isinstance(value, dict) and "answer" in value):
            raise ValueError("it is not an object with the property answer")
        return validate(shape, value["answer"] if self.wrapped else value)

    def send_back(self, reply: Reply, mismatch: ValueError) -> None:
        reason = f"That does not fit the schema: {mismatch}"
        if _is_bare(reply):
            # The run that recorded this step asked again with a longer prompt, and its next
            # step is known by that.
            self.request.messages[0]["text"] += f"\n\nYou answered:\n{reply['answer']}\n\n{reason}"
        else:
            self._follow(reply, {"role": "user", "text": f"{reason}\nAnswer again."})
        self._check_limits()

    def _follow(self, reply: Reply, next_message: Message) -> None:
        if reply["answer"] or reply.get("tool_calls"):
            uses: Message = {k: reply[k] for k in ("tool_calls", "blocks") if k in reply}
            self.request.messages.append({"role": "assistant", "text": reply["answer"], **uses})
        self.recorded = len(self.request.messages)
        self.request.messages.append(next_message)

    def _check_limits(self) -> None:
        if self.turns >= self.max_turns:
            after = f"{self.turns} turns, which is the limit"
        elif self.tokens >= self.max_total_tokens:
            after = f"{self.tokens} tokens, and the limit is {self.max_total_tokens}"
        else:
            return
        raise Failure(f"the model is still not done after {after}", code="model_limit")

    async def _exchange(self) -> Reply:
        request, replayed = self.request, True
        errors: list[Exception] = []

        async def write(text: str) -> None:
            """Holds the callback's error back until the answer, which is paid for, is recorded."""
            try:
                if self.on_text and not errors and inspect.isawaitable(done := self.on_text(text)):
                    await done
            except Exception as error:
                errors.append(error)

        async def work(report: Report) -> object:
            nonlocal replayed
            replayed, send = False, PROVIDERS[self.provider]
            on_text = write if self.on_text else None
            reply = await complete(self.provider, send, request, on_text, report)
            asked = {"prompt": self._new_in_prompt(), "max_tokens": request.max_tokens}
            return reply | {"conversation": self.deeds.id or secrets.token_hex(8)} | asked

        reply: Reply = await exchange(
            self._step_name(),
            work,
            model=request.model,
            max_tokens=request.max_tokens,
            prompt_bytes=len(encode(request)),
        )
        if reply.get("stop") == "truncated" and reply["max_tokens"] < request.max_tokens:
            # The limit has been raised since an earlier run, so the answer may now fit.
            return await self._exchange()
        if replayed and reply["answer"] and reply.get("stop") != "refused":
            await write(reply["answer"])
        if errors:
            raise errors[0]
        self.deeds.id = reply.get("conversation", "")
        self.tokens += reply["input_tokens"] + reply["output_tokens"]
        return reply

    def _step_name(self) -> str:
        """Stored steps depend on this."""
        if self.deeds.id:
            return f"ai:{self.deeds.id}/{self.turns}"
        *history, prompt = self.request.messages
        before = [self.request.system, history] if self.request.system or history else []
        return f"ai:{digest([prompt['text'], self.whole, *before])[:16]}"

    def _new_in_prompt(self) -> object:
        """Leaves out what earlier exchanges have, so that the record grows as the job does."""
        opening = {"system": self.request.system, "tools": list(self.tools)}
        prompt: dict[str, object] = {k: v for k, v in opening.items() if v and not self.recorded}
        prompt["messages"] = self.request.messages[self.recorded :]
        size = len(encode(prompt))
        return prompt if size <= MAX_RECORDED_PROMPT else {"omitted_bytes": size}


def _is_bare(reply: Reply) -> bool:
    """Whether a step has only an answer and its usage, as SDKs without conversations record."""
    return "conversation" not in reply


def _check(options: AskOptions) -> None:
    if unknown := options.keys() - AskOptions.__annotations__.keys():
        raise TypeError(f"there is no option {min(unknown)}")
    model = options.get("model", "")
    provider, _, name = model.partition("/")
    if provider not in PROVIDERS or not name:
        raise ValueError(f"the model {model!r} is not like openai/NAME or anthropic/NAME")
    tokens = min(options.get("max_tokens", 1), options.get("max_total_tokens", 1))
    if min(tokens, options.get("max_turns", 1)) < 1:
        raise ValueError("a limit of tokens or of turns must be at least 1")
    for message in options.get("history", ()):
        if message.get("role") not in ("user", "assistant") or "text" not in message:
            raise ValueError(
                "a message of the history needs a text, and the role user or assistant"
            )
    if taken := OWN_FIELDS & options.get("extra", {}).keys():
        raise ValueError(f"{min(taken)} cannot be among the extra fields")


def _check_whole(reply: Reply) -> None:
    stop, cut = reply.get("stop", "end"), "the model's answer was cut short"
    if stop == "refused":
        reason = reply["answer"] or "it gave no reason"
        raise Failure(f"the model refused to answer: {reason}", code="model_refused")
    if stop == "truncated":
        advice = "raise the limit of tokens, or ask for less"
        message = f"{cut} after {reply['output_tokens']} tokens; {advice}"
        raise Failure(message, code="model_truncated")
    if stop != "end":
        raise Failure(f"{cut}, for the reason {stop}", code="model_truncated")
