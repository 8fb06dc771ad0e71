"""Scores answers against the cases in sample/, which are model-labelled."""

from pathlib import Path

from answers import Answer
from pydantic import BaseModel, TypeAdapter

SAMPLE = Path(__file__).parent / "sample"
HANDBOOK = SAMPLE / "handbook.txt"


class Case(BaseModel):
    question: str
    # The passage that answers it, or None if the handbook does not.
    source: str | None = None
    # Words that a right answer has.
    expected: str = ""


class Scores(BaseModel):
    answerable: int = 0
    retrieved: int = 0
    cited: int = 0
    correct: int = 0
    unanswerable: int = 0
    declined: int = 0
    failed: list[str] = []


def load_cases() -> list[Case]:
    return TypeAdapter(list[Case]).validate_json((SAMPLE / "cases.json").read_bytes())


def score(cases: list[Case], answers: list[Answer]) -> Scores:
    scores = Scores()
    for case, answer in zip(cases, answers, strict=True):
        if case.source is None:
            passed = answer.answer is None
            scores.unanswerable += 1
            scores.declined += passed
        else:
            cited = any(citation.source == case.source for citation in answer.citations)
            passed = cited and case.expected.lower() in (answer.answer or "").lower()
            scores.answerable += 1
            scores.retrieved += case.source in answer.retrieved
            scores.cited += cited
            scores.correct += passed
        if not passed:
            scores.failed.append(case.question)
    return scores
