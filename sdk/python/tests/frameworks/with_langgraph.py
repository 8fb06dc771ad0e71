from langchain.agents import create_agent
from langchain_core.messages import AIMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openai import InternalServerError
from parley.langgraph import as_tool, recorded, supervise

__all__ = ["converse", "supervise"]

SYSTEM = "You settle tickets."
INPUT = {"messages": [("user", "I want my money back.")]}


async def converse(name, functions, on_text):
    """Uses LangChain's agent, and for a stream a graph with its own retries and error handling."""
    retries = 0 if on_text else 1
    model = recorded(ChatOpenAI(model=name, max_tokens=100, stream_usage=True, max_retries=retries))
    tools = [as_tool(function) for function in functions]
    if not on_text:
        state = await create_agent(model, tools, system_prompt=SYSTEM).ainvoke(INPUT)
        return state["messages"][-1].text

    patient = model.bind_tools(tools).with_retry(
        retry_if_exception_type=(InternalServerError,), wait_exponential_jitter=False
    )

    async def ask(state):
        return {"messages": [await patient.ainvoke([SystemMessage(SYSTEM), *state["messages"]])]}

    graph = StateGraph(MessagesState).add_node("model", ask)
    graph.add_node("tools", ToolNode(tools, handle_tool_errors=True))
    graph.add_edge(START, "model").add_edge("tools", "model")
    graph.add_conditional_edges("model", tools_condition)
    async for mode, data in graph.compile().astream(INPUT, stream_mode=["messages", "values"]):
        if mode == "values":
            answer = data["messages"][-1].text
        elif isinstance(data[0], AIMessage) and data[0].text:
            on_text(data[0].text)
    return answer
