"""Anthropic's models."""

import os
from typing import Any

from .._client import is_local
from ._exact import dumps, loads
from ._provider import Message, OnText, Reply, Request
from ._schemas import for_anthropic

# The most that the library asks of every model without a stream.
MAX_UNSTREAMED_TOKENS = 8192
INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
STOPS = {
    "end_turn": "end",
    "stop_sequence": "end",
    "tool_use": "end",
    "max_tokens": "truncated",
    "refusal": "refused",
}


async def send(anthropic: Any, request: Request, on_text: OnText | None) -> Reply:
    body, base_url = _body(anthropic, request), os.getenv("ANTHROPIC_BASE_URL", "")
    http = anthropic.DefaultAsyncHttpxClient(trust_env=not is_local(base_url))
    async with anthropic.AsyncAnthropic(max_retries=0, http_client=http) as client:
        if on_text or request.max_tokens > MAX_UNSTREAMED_TOKENS:
            return _reply(await _gather(await client.messages.create(**body, stream=True), on_text))
        # The library would round the numbers in a tool's input.
        raw = await client.messages.with_raw_response.create(**body)
        return _reply(loads((await raw.http_response.aread()).decode()))


def _body(anthropic: Any, request: Request) -> dict[str, Any]:
    extra = dict(request.extra)
    if request.system:
        extra["system"] = request.system
    if request.tools:
        extra["tools"] = [
            {"name": t["name"], "description": t["description"], "input_schema": t["schema"]}
            for t in request.tools
        ]
    if request.schema:
        schema = anthropic.transform_schema(for_anthropic(request.schema))
        # The caller's own output_config, such as its effort, stays.
        shape = {"format": {"type": "json_schema", "schema": schema}}
        extra["output_config"] = extra.get("output_config", {}) | shape
    return {
        "model": request.model,
        "max_tokens": request.max_tokens,
        "messages": [{"role": m["role"], "content": _content(m)} for m in request.messages],
        "extra_body": extra,
    }


def _content(message: Message) -> object:
    if results := message.get("tool_results"):
        return [
            {"type": "tool_result", "tool_use_id": r["id"], "content": r["text"]}
            | {"is_error": r.get("is_error", False)}
            for r in results
        ]
    if "tool_calls" not in message:
        return message["text"]
    said = [{"type": "text", "text": message["text"]}] if message["text"].strip() else []
    uses = [
        {"type": "tool_use", "id": call["id"], "name": call["name"]}
        | {"input": loads(call["arguments"])}
        for call in message["tool_calls"]
    ]
    return message.get("blocks") or said + uses


async def _gather(stream: Any, on_text: OnText | None) -> dict[str, Any]:
    """Returns a stream as the message that it amounts to."""
    message: dict[str, Any] = {}
    async for received in stream:
        event = received.to_dict(warnings=False)
        if event["type"] == "message_start":
            message = event["message"]
        elif event["type"] == "message_delta":
            message["stop_reason"] = event["delta"]["stop_reason"]
            message["usage"] |= {k: v for k, v in event["usage"].items() if v is not None}
        elif event["type"] == "content_block_start":
            message["content"].append(event["content_block"])
        elif event["type"] == "content_block_delta":
            block, delta = message["content"][event["index"]], event["delta"]
            for part in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                block[part] = block.get(part, "") + delta[part]
            if on_text and delta.get("text"):
                await on_text(delta["text"])
    if not message.get("stop_reason"):
        raise EOFError("its stream broke off")
    for block in message["content"]:
        # The input of an answer that was cut short may be cut short too.
        if (written := block.pop("partial_json", "")) and message["stop_reason"] == "tool_use":
            block["input"] = loads(written)
    return message


def _reply(message: dict[str, Any]) -> Reply:
    blocks, usage = message["content"], message["usage"]
    reason = message.get("stop_reason") or "end_turn"
    reply = {
        "model": message["model"],
        "input_tokens": sum(usage.get(part) or 0 for part in INPUT_TOKENS),
        "output_tokens": usage["output_tokens"],
        "answer": "".join(block.get("text", "") for block in blocks),
        "stop": STOPS.get(reason, reason),
    }
    if uses := [block for block in blocks if block["type"] == "tool_use"]:
        reply["tool_calls"] = [
            {"id": use["id"], "name": use["name"], "arguments": dumps(use["input"])} for use in uses
        ]
        if any(block["type"] not in ("text", "tool_use") for block in blocks):
            reply["blocks"] = blocks
    return reply
