"""Holds a model's citations to the passages that it was shown."""

from pydantic import BaseModel


class Citation(BaseModel):
    source: str
    quote: str


class Draft(BaseModel):
    answer: str
    citations: list[Citation]


class Answer(BaseModel):
    """The answer is null if the documents give none."""

    answer: str | None = None
    citations: list[Citation] = []
    retrieved: list[str] = []


def checked(draft: Draft, passages: dict[str, str]) -> Answer:
    """Withholds an answer that cites nothing, or that makes up even one quotation."""

    def is_real(citation: Citation) -> bool:
        quote = " ".join(citation.quote.split())
        return quote != "" and quote in passages.get(citation.source, "")

    if draft.citations and all(is_real(citation) for citation in draft.citations):
        return Answer(answer=draft.answer, citations=draft.citations, retrieved=list(passages))
    return Answer(retrieved=list(passages))
