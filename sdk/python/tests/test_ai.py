import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from parley import Agent, Failure
from pydantic import BaseModel


class Verdict(BaseModel):
    score: int


@pytest.fixture
def provider(monkeypatch):
    """Mocks both APIs. It gives the `answers` in turn, and keeps the `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            mock.requests.append(body)
            text = mock.answers.pop(0)
            reply = {
                "/v1/chat/completions": {
                    "choices": [{"message": {"content": text}}],
                    "usage": {"prompt_tokens": 11, "completion_tokens": 5},
                },
                "/v1/messages": {
                    "content": [{"type": "text", "text": text}],
                    "usage": {"input_tokens": 11, "output_tokens": 5},
                },
            }[self.path]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply | {"model": body["model"]}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.requests, url = [], f"http://127.0.0.1:{mock.server_port}"
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
            monkeypatch.setenv(name, "test")
        threading.Thread(target=mock.serve_forever).start()
        yield mock
        mock.shutdown()


@pytest.mark.parametrize("model", ["openai/small", "anthropic/small"])
def test_an_answer_is_checked_recorded_and_paid_for_once(serving, provider, model):
    app = Agent("bot", model=model)

    @app.reasoner()
    async def judge() -> Verdict:
        verdict = await app.ai("How good is it?", schema=Verdict)
        if app.info.attempt == 1:
            raise Failure("once more", retryable=True)
        return verdict

    async def scenario(admin):
        provider.answers = ['{"score":"high"}', '{"score":9}']
        call = await admin.call("bot.judge")
        assert (call["attempt"], call["result"]) == (2, {"score": 9})
        _, second = provider.requests
        assert "does not fit" in second["messages"][0]["content"]
        record = [
            event["data"].get("result") async for event in admin.items("/v1/events", after="start")
        ]
        tokens = {"input_tokens": 11, "output_tokens": 5}
        assert {"model": "small", "answer": '{"score":9}'} | tokens in record

        provider.answers = ["no", "never"]
        assert "does not fit" in (await admin.call("bot.judge"))["error"]["message"]

    serving(app, scenario)


def test_one_prompt_can_be_asked_twice(serving, provider):
    app = Agent("bot", model="openai/small")

    @app.reasoner()
    async def poll():
        scores = [(await app.ai("How good is it?", schema=Verdict)).score for _ in range(2)]
        if app.info.attempt == 1:
            raise Failure("once more", retryable=True)
        return scores

    async def scenario(admin):
        provider.answers = ['{"score":3}', '{"score":9}']
        assert (await admin.call("bot.poll"))["result"] == [3, 9]

    serving(app, scenario)
