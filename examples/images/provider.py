"""Makes the requests that hold a picture.

Each is an exchange, so budgets count it and a rerun does not pay for it again. Parley records
only an exchange's name and what its work returns, and neither has the picture's bytes.
"""

import base64
from collections.abc import Callable

import store
from openai import AsyncOpenAI
from parley import Failure, ai
from store import Picture

# What budgets reserve for each request, until the provider has said what it cost.
MAX_TOKENS = 5000

Report = Callable[[ai.Usage], None]

openai = AsyncOpenAI()


async def draw(model: str, prompt: str) -> Picture:
    async def request(report: Report) -> Picture:
        drawn = await openai.images.generate(model=model, prompt=prompt, size="1024x1024")
        if used := drawn.usage:
            report({"input_tokens": used.input_tokens, "output_tokens": used.output_tokens})
        if not drawn.data or not drawn.data[0].b64_json:
            raise Failure(f"{model} sent no picture")
        return store.save(base64.b64decode(drawn.data[0].b64_json))

    recorded = await ai.exchange(
        f"draw {prompt}",
        request,
        model=model,
        max_tokens=MAX_TOKENS,
        prompt_bytes=len(prompt.encode()),
    )
    return Picture.model_validate(recorded)


async def describe(model: str, picture: Picture) -> str:
    question = "Describe this picture in one sentence, for someone who cannot see it."
    url = "data:image/png;base64," + base64.b64encode(store.load(picture)).decode()

    async def request(report: Report) -> str:
        said = await openai.chat.completions.create(
            model=model,
            max_completion_tokens=MAX_TOKENS,
            messages=[
                {"role": "system", "content": question},
                {"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]},
            ],
        )
        if used := said.usage:
            report({"input_tokens": used.prompt_tokens, "output_tokens": used.completion_tokens})
        if not said.choices[0].message.content:
            raise Failure(f"{model} sent no caption")
        return str(said.choices[0].message.content)

    recorded = await ai.exchange(
        f"describe {picture.sha256}",
        request,
        model=model,
        max_tokens=MAX_TOKENS,
        prompt_bytes=len(question),
    )
    return str(recorded)
