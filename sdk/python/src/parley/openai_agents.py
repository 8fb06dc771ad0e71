"""The adapter for the OpenAI Agents SDK."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any

from agents import (
    AgentOutputSchemaBase,
    FunctionTool,
    Handoff,
    Model,
    ModelProvider,
    ModelResponse,
    ModelSettings,
    MultiProvider,
    Tool,
    Usage,
    function_tool,
)
from agents.items import TResponseStreamEvent
from agents.tool_context import ToolContext
from openai.types.responses import (
    Response,
    ResponseCompletedEvent,
    ResponseCreatedEvent,
    ResponseTextDeltaEvent,
    ResponseUsage,
)

from .ai._recording import Reply, Request, record, record_stream
from .ai._supervisor import supervise, supervised_tool, tool_branch

__all__ = ["as_tool", "recorded", "supervise"]

# The SDK takes the response of any of these events as the model's answer.
LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def recorded(name: str, provider: ModelProvider | None = None) -> Model:
    """Returns a model whose requests count against budgets, and are not repeated by a rerun."""
    return _RecordedModel(name, provider or MultiProvider())


def as_tool(function: Callable[..., Any], **options: Any) -> FunctionTool:
    """Is `function_tool`, but only a refusal or a ToolError goes to the model."""
    tool: FunctionTool = function_tool(
        supervised_tool(function, lambda error: f"Error: {error}"), **options
    )
    invoke = tool.on_invoke_tool

    async def invoke_in_branch(context: ToolContext[Any], arguments: str) -> Any:
        with tool_branch(context.tool_call_id):
            return await invoke(context, arguments)

    tool.on_invoke_tool = invoke_in_branch
    return tool


class _RecordedModel(Model):
    def __init__(self, name: str, provider: ModelProvider) -> None:
        self.name, self.provider = name, provider

    async def get_response(self, *arguments: Any, **named: Any) -> ModelResponse:
        model = self.provider.get_model(self.name)

        async def send() -> Reply:
            got = await model.get_response(*arguments, **named)
            usage = {field: getattr(got.usage, field) for field in ResponseUsage.model_fields}
            return _reply(
                Response.model_construct(id=got.response_id, output=got.output, usage=usage)
            )

        response = Response.model_construct(
            **await record(self._describe(*arguments, **named), send)
        )
        tokens: dict[str, Any] = dict(response.usage or {})
        return ModelResponse(response.output, Usage(requests=1, **tokens), response.id)

    def stream_response(self, *arguments: Any, **named: Any) -> AsyncIterator[TResponseStreamEvent]:
        model = self.provider.get_model(self.name)
        held: list[TResponseStreamEvent] = []

        async def send(show: Callable[[TResponseStreamEvent], None]) -> Reply:
            async for event in model.stream_response(*arguments, **named):
                (held.append if event.type in LAST_EVENTS else show)(event)
            if not held:
                raise ConnectionError("its answer broke off")
            return _reply(vars(held[-1])["response"])

        def rest(whole: Any, replayed: bool) -> Iterator[TResponseStreamEvent]:
            return _replay(Response.model_construct(**whole)) if replayed else iter(held)

        return record_stream(self._describe(*arguments, **named), send, rest)

    def _describe(
        self,
        system_instructions: str | None,
        input: str | list[Mapping[str, Any]],
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: AgentOutputSchemaBase | None,
        handoffs: list[Handoff],
        tracing: object,
        **stored: object,
    ) -> Request:
        """`stored` names the prompt, conversation or earlier response that OpenAI keeps."""
        opening = {"role": "system", "content": system_instructions} | {
            k: v for k, v in stored.items() if v
        }
        items = [{"role": "user", "content": input}] if isinstance(input, str) else input
        functions = [tool for tool in tools if isinstance(tool, FunctionTool)]
        schemas: list[object] = [(f.name, f.description, f.params_json_schema) for f in functions]
        schemas += [(h.tool_name, h.tool_description, h.input_json_schema) for h in handoffs]
        if output_schema and not output_schema.is_plain_text():
            schemas.append(output_schema.json_schema())
        messages = [opening, *map(_said, items)]
        return Request(self.name, model_settings.max_tokens, messages, schemas)


def _said(item: Mapping[str, Any]) -> dict[str, Any]:
    role = "tool" if item.get("type", "").endswith("_output") else "assistant"
    kept = {k: v for k, v in item.items() if k not in ("id", "call_id", "provider_data")}
    return {"role": role} | kept


def _reply(response: Response) -> Reply:
    whole = response.model_dump(
        mode="json", include={"id", "output", "usage"}, exclude_unset=True, warnings=False
    )
    tokens = (
        (response.usage.input_tokens, response.usage.output_tokens) if response.usage else (0, 0)
    )
    return Reply(whole, response.output_text, *tokens)


def _replay(response: Response) -> Iterator[TResponseStreamEvent]:
    yield ResponseCreatedEvent.model_construct(type="response.created", response=response)
    if text := response.output_text:
        yield ResponseTextDeltaEvent.model_construct(type="response.output_text.delta", delta=text)
    yield ResponseCompletedEvent.model_construct(type="response.completed", response=response)
