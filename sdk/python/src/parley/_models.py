"""What a function is told of its call, of a message and of a person's answer."""

from typing import Any

from pydantic import BaseModel, Field


class Info(BaseModel):
    """What a function knows of its call. `delivery` is the `_meta` of a trigger's."""

    call_id: str = ""
    function: str = ""
    attempt: int = 0
    caller: str = ""
    consent: str = ""
    trust: str = ""
    session: str = ""
    delivery: dict[str, Any] | None = None


class Message(BaseModel):
    """A stored CloudEvent. `actor` is agent:<id>, key:<id>, trigger:<id> or system."""

    id: str
    type: str
    subject: str = ""
    actor: str = Field(alias="authid")
    correlation_id: str = Field("", alias="correlationid")
    causation_id: str = Field("", alias="causationid")
    trust: str = Field("trusted_internal_unsigned", alias="parleytrust")
    data: Any = None
    stream: str = Field(alias="parleystream")
    revision: int = Field(alias="parleyrevision")
    expires_at: str = Field("", alias="expirytime")
    erased: bool = Field(False, alias="parleyerased")
    first_cursor: str = Field("", alias="parleyorigin")

    @property
    def cursor(self) -> str:
        return f"{self.stream}@{self.revision}"

    @property
    def origin(self) -> str:
        """The cursor that it first had. A dead letter that is sent again has a new one."""
        return self.first_cursor or self.cursor


class Output(BaseModel):
    """Some of a call's output, or news of it: text, restart, gap, truncated or end.

    After a restart, drop the text that you have. The end has the call's outcome.
    """

    type: str
    attempt: int
    cursor: str
    text: str = ""
    status: str = ""
    result: Any = None
    error: dict[str, Any] | None = None


class Answer(BaseModel):
    """What came of a question to a person: approved, rejected, expired or withdrawn."""

    status: str
    decided_by: str = ""
    comment: str = ""
    response: Any = None

    @property
    def approved(self) -> bool:
        return self.status == "approved"

    def __bool__(self) -> bool:
        """Keeps `if await app.pause(...)` from taking a no for a yes."""
        return self.approved
