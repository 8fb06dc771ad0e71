"""Models behind an OpenAI-compatible endpoint."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .._client import is_local
from ._provider import Message, OnText, Reply, Request
from ._schemas import Inexpressible, Schema, for_openai

STOPS = {"length": "truncated", "content_filter": "refused"}


async def send(openai: Any, request: Request, on_text: OnText | None) -> Reply:
    http = openai.DefaultAsyncHttpxClient(trust_env=not is_local(os.getenv("OPENAI_BASE_URL", "")))
    # A local endpoint needs no key.
    key = os.getenv("OPENAI_API_KEY", "")
    async with openai.AsyncOpenAI(api_key=key, max_retries=0, http_client=http) as client:
        create, body = client.chat.completions.create, _body(request)
        if not on_text:
            return _reply((await create(**body)).to_dict(warnings=False))
        stream = await create(**body, stream=True, stream_options={"include_usage": True})
        return _reply(await _gather(stream, on_text))


def _body(request: Request) -> dict[str, Any]:
    system = [{"role": "system", "content": request.system}] if request.system else []
    body = {
        "model": request.model,
        "messages": system + [each for m in request.messages for each in _messages(m)],
        "max_completion_tokens": request.max_tokens,
        "extra_body": request.extra,
    }
    if request.tools:
        body["tools"] = [{"type": "function", "function": _function(t)} for t in request.tools]
    if request.schema:
        shape = {"name": "answer", **_strict_if_possible("schema", request.schema)}
        body["response_format"] = {"type": "json_schema", "json_schema": shape}
    return body


def _function(tool: dict[str, Any]) -> dict[str, Any]:
    parameters = _strict_if_possible("parameters", tool["schema"])
    return {"name": tool["name"], "description": tool["description"], **parameters}


def _strict_if_possible(name: str, whole: Schema) -> dict[str, Any]:
    """A schema that cannot be enforced, such as one with a map, is sent as a guide."""
    try:
        return {name: for_openai(whole), "strict": True}
    except Inexpressible:
        return {name: whole, "strict": False}


def _messages(message: Message) -> Iterator[dict[str, Any]]:
    if results := message.get("tool_results"):
        for result in results:
            text = ("Error: " if result.get("is_error") else "") + result["text"]
            yield {"role": "tool", "tool_call_id": result["id"], "content": text}
    elif calls := message.get("tool_calls"):
        functions = [
            {
                "id": c["id"],
                "type": "function",
                "function": {k: c[k] for k in ("name", "arguments")},
            }
            for c in calls
        ]
        yield {"role": "assistant", "content": message["text"] or None, "tool_calls": functions}
    else:
        yield {"role": message["role"], "content": message["text"]}


async def _gather(stream: Any, on_text: OnText) -> dict[str, Any]:
    """Returns a stream as the completion that it amounts to."""
    whole: dict[str, Any] = {}
    content, refusal, reason = "", "", None
    calls: dict[int, Any] = defaultdict(lambda: {"function": {"name": "", "arguments": ""}})
    async for chunk in stream:
        whole |= {k: v for k, v in chunk.to_dict(warnings=False).items() if v}
        for choice in chunk.choices:
            reason = choice.finish_reason or reason
            refusal += choice.delta.refusal or ""
            if text := choice.delta.content:
                content += text
                await on_text(text)
            for piece in choice.delta.tool_calls or ():
                call = calls[piece.index]
                call["id"] = piece.id or call.get("id")
                for part in ("name", "arguments"):
                    call["function"][part] += getattr(piece.function, part, None) or ""
    if not reason:
        raise EOFError("its stream broke off")
    message = {"content": content, "refusal": refusal, "tool_calls": list(calls.values())}
    return whole | {"choices": [{"message": message, "finish_reason": reason}]}


def _reply(completion: dict[str, Any]) -> Reply:
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    message = choice["message"]
    refusal = message.get("refusal")
    reply = {
        "model": completion.get("model", ""),
        "input_tokens": usage.get("prompt_tokens", 0),
        "output_tokens": usage.get("completion_tokens", 0),
        "answer": refusal or message.get("content") or "",
        "stop": "refused" if refusal else STOPS.get(choice.get("finish_reason"), "end"),
    }
    if calls := message.get("tool_calls"):
        reply["tool_calls"] = [
            {"id": call["id"]} | {k: call["function"][k] for k in ("name", "arguments")}
            for call in calls
        ]
    return reply
