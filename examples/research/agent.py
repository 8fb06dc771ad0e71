"""Researches a question by splitting it, and each part again.

Nothing here saves progress. Each part is a call and each of the model's answers is in that
call's journal, so after a kill the functions run again and get what they had already been told.
"""

import asyncio
import os
from typing import Annotated

from parley import Agent, ai
from pydantic import BaseModel, Field

# With claim_ttl, the calls of a killed process go on after 5 s in place of 15.
app = Agent("researcher", model=f"openai/{os.getenv('MODEL', 'gpt-5-mini')}", claim_ttl=5)

# An agent, or one agent.function, in which the model can look things up.
SOURCE = os.getenv("SOURCE")


class Plan(BaseModel):
    questions: list[str] = Field(max_length=3, description="empty if it needs no splitting")


class Report(BaseModel):
    question: str
    answer: str
    parts: list["Report"] = []


@app.reasoner()
async def research(question: str, depth: Annotated[int, Field(ge=0, le=3)] = 2) -> Report:
    """Answers a question, after splitting it up to `depth` times."""
    questions = await split(question) if depth > 0 else []
    if not questions:
        tools = [ai.mesh(SOURCE)] if SOURCE else []
        answer = await app.ai(
            f"Answer briefly, and say what you are unsure of: {question}", tools=tools
        )
        return Report(question=question, answer=answer)

    inputs = [{"question": part, "depth": depth - 1} for part in questions]
    parts = await asyncio.gather(
        *(app.call("researcher.research", i, returns=Report) for i in inputs)
    )
    findings = "\n\n".join(f"{part.question}\n{part.answer}" for part in parts)
    answer = await app.ai(f"Combine the findings below to answer: {question}\n\n{findings}")
    return Report(question=question, answer=answer, parts=parts)


async def split(question: str) -> list[str]:
    prompt = f"Split this into narrower questions that can each be understood alone: {question}"
    return (await app.ai(prompt, schema=Plan)).questions


app.run()
