"""Models, and the tools that they use.

Inside an agent's function each exchange and each use of a tool is in the journal, so a later run
pays for nothing again and repeats no action.
"""

from ._conversation import AskOptions, ask
from ._exchange import Usage, exchange
from ._remote import gateway, mesh
from ._tools import ToolError, Tools, tool

__all__ = [
    "AskOptions",
    "ToolError",
    "Tools",
    "Usage",
    "ask",
    "exchange",
    "gateway",
    "mesh",
    "tool",
]
