"""Answers questions from documents that it keeps in vector memory.

With OPENAI_API_KEY set, run it, and then:

    parley call library.docs_add '{"name": "leave", "text": "Staff have 30 days of leave."}'
    parley call library.docs_ask '{"question": "How many days of leave are there?"}'
"""

import re
import zlib

from parley import Agent, AgentRouter
from pydantic import BaseModel

app = Agent("library", model="openai/gpt-5-mini")
docs = AgentRouter(prefix="docs")


class Answer(BaseModel):
    answer: str
    sources: list[str]


def embed(text: str) -> list[float]:
    """Counts words. Put an embedding model here to match by meaning."""
    counts = [0.0] * 256
    for word in re.findall(r"\w+", text.lower()):
        counts[zlib.crc32(word.encode()) % len(counts)] += 1
    return counts


@docs.skill()
async def add(name: str, text: str) -> int:
    paragraphs = [paragraph for paragraph in text.split("\n\n") if paragraph.strip()]
    for number, paragraph in enumerate(paragraphs):
        await app.memory.set(f"{name}#{number}", paragraph, embedding=embed(paragraph))
    return len(paragraphs)


@docs.reasoner()
async def ask(question: str) -> Answer:
    nearest = await app.memory.search(embed(question), limit=3, min_score=0.1)
    passages = "\n".join(f"[{match['key']}] {match['value']}" for match in nearest)
    prompt = f"Answer from these passages alone, and name those that you used.\n{passages}"
    return await app.ai(f"{prompt}\n\nQuestion: {question}", schema=Answer)


app.include_router(docs)
app.run()
