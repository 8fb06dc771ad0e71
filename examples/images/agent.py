"""Draws a picture and captions it. Calls and the log hold only a reference to the file."""

import os

import provider
from parley import Agent
from pydantic import BaseModel
from store import Picture

app = Agent("illustrator")


class Illustration(BaseModel):
    picture: Picture
    caption: str


@app.reasoner()
async def illustrate(prompt: str) -> Illustration:
    """Draws a picture, and has it captioned."""
    picture = await provider.draw(os.getenv("IMAGE_MODEL", "gpt-image-1"), prompt)
    text = await app.call("illustrator.caption", {"picture": picture}, returns=str)
    return Illustration(picture=picture, caption=text)


@app.reasoner()
async def caption(picture: Picture) -> str:
    """Describes a picture for someone who cannot see it."""
    return await provider.describe(os.getenv("MODEL", "gpt-5-mini"), picture)


app.run()
