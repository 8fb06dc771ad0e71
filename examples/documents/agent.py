"""Answers questions from documents, and gives only answers that it can quote."""

import asyncio
import os
from typing import Annotated

from answers import Answer, Draft, checked
from evaluation import HANDBOOK, Scores, load_cases, score
from parley import Agent, AgentRouter
from passages import Passages
from pydantic import Field

INSTRUCTIONS = """Answer the question from the passages alone. Cite each passage that you use, by
the name in its brackets and with a quotation that is exact. If the passages do not answer the
question, cite nothing."""

Name = Annotated[str, Field(pattern=r"^[\w .-]{1,100}$")]

app = Agent("library", model=f"openai/{os.getenv('MODEL', 'gpt-5-mini')}")
docs = AgentRouter(prefix="docs")


@docs.skill()
async def add(name: Name, text: str, collection: Name = "main") -> int:
    """Stores a document in place of any of that name, and returns its number of passages."""
    return await Passages(app.memory, collection).replace(name, text)


@docs.reasoner()
async def ask(question: str, collection: Name = "main") -> Answer:
    """Answers a question from the stored documents, with quotations."""
    passages = await Passages(app.memory, collection).nearest(question)
    if not passages:
        return Answer()
    listed = "\n".join(f"[{source}] {text}" for source, text in passages.items())
    draft = await app.ai(f"{listed}\n\nQuestion: {question}", system=INSTRUCTIONS, schema=Draft)
    return checked(draft, passages)


@docs.skill()
async def evaluate() -> Scores:
    """Asks the sample questions about the sample handbook, and scores the answers."""
    await add("handbook", HANDBOOK.read_text(encoding="utf-8"), "evaluation")
    cases = load_cases()
    inputs = [{"question": case.question, "collection": "evaluation"} for case in cases]
    answers = await asyncio.gather(
        *(app.call("library.docs_ask", i, returns=Answer) for i in inputs)
    )
    return score(cases, answers)


app.include_router(docs)
app.run()
