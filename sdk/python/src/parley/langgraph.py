"""The adapter for LangGraph, and for LangChain's agents, which are built on it."""

import json
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, NoReturn, cast

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_chunk_to_message
from langchain_core.messages.tool import ToolOutputMixin, tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.errors import GraphBubbleUp

from .ai._recording import Reply, Request, record, record_stream
from .ai._supervisor import supervise, supervised_tool, tool_branch

__all__ = ["as_tool", "recorded", "supervise"]

# The graph's callbacks see the recorded model, and would get each token twice from the real one.
UNOBSERVED: RunnableConfig = {"callbacks": []}


def recorded(model: BaseChatModel) -> BaseChatModel:
    """Returns a model whose requests count against budgets, and are not repeated by a rerun."""
    return _RecordedModel(
        wrapped=model, profile=model.profile, disable_streaming=model.disable_streaming
    )


def as_tool(function: Callable[..., Any], **options: Any) -> BaseTool:
    """Is `StructuredTool.from_function`, but only a refusal or a ToolError goes to the model."""
    # A tuple is a content and its artifact.
    own_results = (ToolOutputMixin, tuple)
    call = supervised_tool(function, _refuse, (GraphBubbleUp,), own_results)
    return _Tool.from_function(coroutine=call, handle_tool_error=True, **options)


def _refuse(error: Exception) -> NoReturn:
    raise ToolException(f"Error: {error}") from error


class _Tool(StructuredTool):
    async def arun(self, *arguments: Any, tool_call_id: str | None = None, **named: Any) -> Any:
        with tool_branch(tool_call_id or ""):
            return await super().arun(*arguments, tool_call_id=tool_call_id, **named)


class _RecordedModel(BaseChatModel):
    wrapped: BaseChatModel

    @property
    def _llm_type(self) -> str:
        return self.wrapped._llm_type

    def bind_tools(
        self, tools: Sequence[Any], **options: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        bound = self.wrapped.bind_tools(tools, **options)
        if not isinstance(bound, RunnableBinding):
            raise TypeError(f"{self.wrapped.get_name()} does not bind its tools as arguments")
        return self.bind(**bound.kwargs)

    def _generate(self, *arguments: Any, **named: Any) -> NoReturn:
        raise NotImplementedError("a recorded model is async: use ainvoke or astream")

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **options: Any,
    ) -> ChatResult:
        async def send() -> Reply:
            return _reply(await self.wrapped.ainvoke(messages, UNOBSERVED, stop=stop, **options))

        whole = await record(self._describe(messages, options), send)
        return ChatResult(generations=[ChatGeneration(message=AIMessage(**whole))])

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: object = None,
        **options: Any,
    ) -> AsyncIterator[ChatGenerationChunk]:
        async def send(show: Callable[[AIMessageChunk], None]) -> Reply:
            chunks = []
            async for chunk in self.wrapped.astream(messages, UNOBSERVED, stop=stop, **options):
                # A model that cannot stream gives its whole message.
                is_chunk = isinstance(chunk, AIMessageChunk)
                chunks.append(chunk if is_chunk else _chunk(_reply(chunk).whole))
                show(chunks[-1])
            return _reply(cast(AIMessage, message_chunk_to_message(chunks[0] + chunks[1:])))

        def rest(whole: Any, replayed: bool) -> list[AIMessageChunk]:
            return [_chunk(whole)] if replayed else []

        async for chunk in record_stream(self._describe(messages, options), send, rest):
            yield ChatGenerationChunk(message=chunk)

    def _describe(self, messages: list[BaseMessage], options: dict[str, Any]) -> Request:
        known = self.wrapped._get_ls_params(**options)
        model = known.get("ls_model_name") or self.wrapped.get_name()
        return Request(model, known.get("ls_max_tokens"), list(map(_said, messages)), options)


def _said(message: BaseMessage) -> dict[str, Any]:
    said: dict[str, Any] = {"role": message.type, "content": message.content}
    if isinstance(message, AIMessage):
        calls = [{"name": call["name"], "args": call["args"]} for call in message.tool_calls]
        said |= {"role": "ai", "tool_calls": calls}
    return said


def _reply(message: AIMessage) -> Reply:
    usage = message.usage_metadata
    tokens = (usage["input_tokens"], usage["output_tokens"]) if usage else (0, 0)
    return Reply(message.model_dump(exclude={"type"}), message.text, *tokens)


def _chunk(whole: Any) -> AIMessageChunk:
    calls = [call | {"args": json.dumps(call["args"])} for call in whole["tool_calls"]]
    pieces = [
        tool_call_chunk(id=call["id"], name=call["name"], args=call["args"], index=index)
        for index, call in enumerate(calls + whole["invalid_tool_calls"])
    ]
    return AIMessageChunk(**whole, tool_call_chunks=pieces, chunk_position="last")
