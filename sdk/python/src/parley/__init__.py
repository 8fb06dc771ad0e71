"""Durable, guarded agents for Parley."""

from ._agent import Agent
from ._canon import action_hash, canonical, verify_receipts
from ._client import Client, Problem, Unreachable
from ._functions import AgentRouter
from ._guard import NotAllowed, protect_tool
from ._memory import Memory
from ._run import Answer, Failure, Info, Message

__all__ = [
    "Agent",
    "AgentRouter",
    "Answer",
    "Client",
    "Failure",
    "Info",
    "Memory",
    "Message",
    "NotAllowed",
    "Problem",
    "Unreachable",
    "action_hash",
    "canonical",
    "protect_tool",
    "verify_receipts",
]
