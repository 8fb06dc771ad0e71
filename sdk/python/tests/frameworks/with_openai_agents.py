from agents import Agent, ModelSettings, OpenAIProvider, Runner, set_tracing_disabled
from parley.openai_agents import as_tool, recorded, supervise

__all__ = ["converse", "supervise"]

set_tracing_disabled(True)
provider = OpenAIProvider(use_responses=False)


async def converse(model, functions, on_text):
    agent = Agent(
        "support",
        instructions="You settle tickets.",
        model=recorded(model, provider),
        model_settings=ModelSettings(max_tokens=100, include_usage=True),
        tools=[as_tool(function) for function in functions],
    )
    if not on_text:
        return (await Runner.run(agent, "I want my money back.")).final_output
    result = Runner.run_streamed(agent, "I want my money back.")
    async for event in result.stream_events():
        if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
            on_text(event.data.delta)
    return result.final_output
