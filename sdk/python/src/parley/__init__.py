"""Durable, guarded agents for Parley."""

from ._action import idempotency_key
from ._agent import Agent
from ._canon import action_hash, canonical, verify_receipts
from ._client import Client, Problem, Unreachable
from ._errors import Failure, NotAllowed
from ._functions import AgentRouter
from ._guard import protect_tool
from ._harness import HarnessOptions, HarnessResult
from ._memory import Memory
from ._models import Answer, Info, Message, Output

__all__ = [
    "Agent",
    "AgentRouter",
    "Answer",
    "Client",
    "Failure",
    "HarnessOptions",
    "HarnessResult",
    "Info",
    "Memory",
    "Message",
    "NotAllowed",
    "Output",
    "Problem",
    "Unreachable",
    "action_hash",
    "canonical",
    "idempotency_key",
    "protect_tool",
    "verify_receipts",
]
