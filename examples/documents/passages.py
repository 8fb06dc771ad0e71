"""Keeps the paragraphs of documents in vector memory."""

import re
import zlib
from dataclasses import dataclass

from parley import Memory

COMMON_WORDS = set(
    "a an and are at be by can do does for how i in is it may must my of on the to we "
    "what when where which who why with".split()
)


def embed(text: str) -> list[float]:
    """Marks which words occur. Put an embedding model here to match by meaning."""
    marks = [0.0] * 4096
    for word in set(re.findall(r"\w+", text.lower())) - COMMON_WORDS:
        marks[zlib.crc32(word.encode()) % len(marks)] = 1.0
    return marks


@dataclass
class Passages:
    memory: Memory
    collection: str

    async def replace(self, name: str, text: str) -> int:
        document = f"{self.collection}/{name}"
        paragraphs = [" ".join(part.split()) for part in re.split(r"\n\s*\n", text)]
        paragraphs = [paragraph for paragraph in paragraphs if any(embed(paragraph))]
        for number, paragraph in enumerate(paragraphs):
            await self.memory.set(f"{document}#{number}", paragraph, embedding=embed(paragraph))
        # The end of a longer, earlier version must not be cited any more.
        for number in range(len(paragraphs), await self.memory.get(document, 0)):
            await self.memory.delete(f"{document}#{number}")
        await self.memory.set(document, len(paragraphs))
        return len(paragraphs)

    async def nearest(self, question: str) -> dict[str, str]:
        """Returns the text of the best passages, by names such as handbook#3."""
        embedding, prefix = embed(question), f"{self.collection}/"
        if not any(embedding):
            return {}
        matches = await self.memory.search(embedding, prefix=prefix, limit=3, min_score=0.05)
        return {match["key"].removeprefix(prefix): match["value"] for match in matches}
