"""An adapter with its real framework. scripts/test-frameworks runs this in each environment."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from conftest import Server

HERE = Path(__file__).parent
MOCK = os.environ.get("PARLEY_MODELMOCK", HERE.parents[3] / "bin" / "modelmock")
POLICY = """
@id("yes") permit (principal, action, resource == ToolAction::"bank_refund");
@id("ask") @decision("require_approval")
permit (principal, action, resource == ToolAction::"bank_refund")
when { context.parameters.cents > 1000 };
@id("no") @reason("it is too much")
forbid (principal, action, resource == ToolAction::"bank_refund")
when { context.parameters.cents > 9000 };
"""
DONE = {"text": "It is settled, in {{words}}."}

either_way = pytest.mark.parametrize("stream", [False, True])


def refund(charge, cents=500, why="{{words}}"):
    arguments = json.dumps({"charge": charge, "cents": cents, "why": why})
    return {"name": "refund", "arguments": arguments}


def uses(*calls):
    return {"calls": calls}


def until(probe):
    deadline = time.monotonic() + 120
    while not (value := probe()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


class Mesh:
    """The server, the mock of the model, and a worker that can be killed."""

    def __init__(self, server, mock_url):
        self.server, self.log = server, server.data / "worker.log"
        token = (server.data / "admin.token").read_text().strip()
        headers = {"Authorization": f"Bearer {token}"}
        self.admin = httpx.Client(base_url=server.url, headers=headers, timeout=60, trust_env=False)
        self.mock = httpx.Client(base_url=mock_url, timeout=60, trust_env=False)

    def start_worker(self):
        env = {
            "PYTHONPATH": str(HERE.parents[1] / "src"),
            "PARLEY_URL": self.server.url,
            "PARLEY_DATA": str(self.server.data),
            "OPENAI_BASE_URL": str(self.mock.base_url.join("/v1")),
            "OPENAI_API_KEY": "mock",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LANGSMITH_TRACING": "false",
        }
        command = [sys.executable, HERE / "agent.py", os.environ["PARLEY_TEST_FRAMEWORK"]]
        with self.log.open("a") as log:
            self.worker = subprocess.Popen(command, stdout=log, env=env)
        until(lambda: self.worker.poll() is not None or self.get("/v1/agents")["items"])
        assert self.worker.poll() is None

    def kill_worker(self):
        with self.worker:
            self.worker.kill()

    def get(self, path, **query):
        return self.admin.get(path, params=query).raise_for_status().json()

    def post(self, path, **body):
        return self.admin.post(path, json=body).raise_for_status().json()

    def pending(self):
        return until(lambda: self.get("/v1/approvals", status="pending")["items"])[0]

    def answer(self, verb, **body):
        asked = self.pending()
        self.post(
            f"/v1/approvals/{asked['id']}/{verb}", action_hash=asked.get("action_hash", ""), **body
        )


class Call:
    """A call with a model of its own, which answers from a script."""

    def __init__(self, mesh, name, turns, budget=None, **given):
        self.mesh, self.model = mesh, f"{name}-{given.get('stream')}"
        mesh.mock.put(f"/scripts/{self.model}", json=turns).raise_for_status()
        given["model"] = self.model
        self.id = mesh.post("/v1/calls", target="support.settle", input=given, budget=budget)["id"]
        self.path = f"/v1/calls/{self.id}"

    def ended(self):
        until(lambda: self.mesh.get(self.path)["status"] in ("succeeded", "failed"))
        return self.mesh.get(self.path)

    def told(self, what):
        events = map(json.loads, re.findall(r"^\{.*\n", self.mesh.log.read_text(), re.MULTILINE))
        return [event[what] for event in events if event["model"] == self.model and what in event]

    def answered(self):
        requests = self.mesh.mock.get(f"/requests/{self.model}").json()
        return [request for request in requests if request["status"] == 200]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("frameworks") / "data")
    server.start()
    yield server
    server.kill()


@pytest.fixture(scope="module")
def mesh(server, request):
    mock = subprocess.Popen([MOCK], stdout=subprocess.PIPE, text=True, env={})
    request.addfinalizer(mock.kill)
    mesh = Mesh(server, mock.stdout.readline().strip())
    mesh.admin.put("/v1/policies/refunds", json={"source": POLICY}).raise_for_status()
    request.addfinalizer(mesh.kill_worker)
    mesh.start_worker()
    return mesh


def test_killed_after_its_payments_it_repeats_none_of_them_and_no_request(mesh):
    look, hang = ({"name": name, "arguments": "{}"} for name in ("look", "hang"))
    turns = [
        uses(look) | {"text": "I will look. ", "faults": [{"status": 500}]},
        uses(refund("single")),
        uses(refund("twin"), refund("twin")),
        uses(refund("closed", why="again")),
        uses(refund("closed", why="again")),
        uses(hang),
        DONE,
    ]
    calls = [Call(mesh, "killed", turns, stream=stream) for stream in (False, True)]
    until(lambda: all(call.told("waits") for call in calls))
    mesh.kill_worker()
    mesh.start_worker()

    for call in calls:
        ended = call.ended()
        assert (ended["status"], ended.get("error"), ended["attempt"]) == ("succeeded", None, 2)
        assert call.told("paid") == [["single", 500], ["twin", 500]]
        assert ended["result"]["answer"].startswith("It is settled")

        requests = call.answered()
        assert len(requests) == len(turns)
        before, since = (sorted(request["results"][1:4]) for request in requests[-2:])
        assert len(set(before)) == 3
        assert since == before
        assert "".join(requests[-1]["results"]).count("the bank is closed") == 2
        assert "".join(since).count("nothing was done again") == 1

        journal = mesh.get(f"{call.path}/journal")["items"]
        name = next(e["name"] for e in journal if e["kind"] == "model" and "try" not in e)
        first = mesh.get(f"{call.path}/steps", name=name)["result"]
        assert (first["answer"], first["input_tokens"]) == ("I will look. ", 11)
        assert re.search("You settle tickets.*I want my money back", str(first["prompt"]))

    def input_tokens():
        return [row["input_tokens"] for row in mesh.get("/v1/usage", by="model")["items"]]

    until(lambda: input_tokens() == [11 * len(turns)] * 2)
    result = calls[1].ended()["result"]
    assert len(result["pieces"]) > 2
    assert "".join(result["pieces"]) == "I will look. " + result["answer"]


@either_way
def test_the_model_is_told_of_a_no_and_an_edit_is_what_runs(mesh, stream):
    turns = [uses(refund("a", 9999)), uses(refund("b", 2000)), uses(refund("c", 3000)), DONE]
    call = Call(mesh, "refused", turns, stream=stream)
    mesh.answer("reject")
    until(lambda: len(call.answered()) == 3)
    mesh.answer("edit", parameters={"charge": "c", "cents": 1500, "why": "half"})
    assert call.ended()["status"] == "succeeded"
    assert call.told("paid") == [["c", 1500]]
    results = "\n".join(call.answered()[-1]["results"])
    assert re.search("it is too much.*\n.*rejected.*\n.*receipt.*\n.*changed.*1500", results)


@either_way
def test_a_tools_own_error_fails_the_call_once_the_tool_beside_it_is_done(mesh, stream):
    call = Call(mesh, "broken", [uses(refund("broken"), refund("slow", 2000)), DONE], stream=stream)
    mesh.answer("approve")
    assert call.ended()["error"]["code"] == "ConnectionError"
    assert (call.told("paid"), len(call.answered())) == ([["slow", 2000]], 1)


@either_way
def test_over_budget_fails_the_call(mesh, stream):
    call = Call(mesh, "budget", [DONE], budget={"limit": 10}, stream=stream)
    mesh.answer("reject")
    assert (call.ended()["error"]["code"], call.answered()) == ("over_budget", [])


@either_way
def test_a_providers_refusal_fails_the_call(mesh, stream):
    ended = Call(mesh, "provider", [{"faults": [{"status": 403}]}], stream=stream).ended()
    assert (ended["error"]["code"], ended["attempt"]) == ("model_failed", 1)


@either_way
def test_a_cancel_ends_the_function(mesh, stream):
    call = Call(mesh, "cancel", [uses(refund("a", 2000)), DONE], stream=stream)
    approval = mesh.pending()["id"]
    mesh.post(f"{call.path}/cancel")
    # The worker learns of it either from the server, or from the approval that is withdrawn.
    assert until(lambda: call.told("raised"))[0][0] in ("CancelledError", "NotAllowed", "Problem")
    until(lambda: mesh.get(f"/v1/approvals/{approval}")["status"] == "withdrawn")
    assert (call.told("paid"), len(call.answered())) == ([], 1)


def test_no_model_is_asked_outside_supervise(mesh):
    assert "supervise" in Call(mesh, "bare", [DONE], supervised=False).ended()["error"]["message"]


def test_an_outage_does_not_go_to_the_model(mesh, tmp_path):
    gate = tmp_path / "gate"
    call = Call(mesh, "outage", [uses(refund("gated", why=str(gate))), DONE])
    until(lambda: call.told("waits"))
    mesh.server.kill()
    gate.touch()
    assert until(lambda: call.told("raised")) == [["NotAllowed", "Unreachable"]]
    mesh.server.start()
    assert call.ended()["status"] == "succeeded"
    assert (call.told("paid"), len(call.answered())) == ([["gated", 500]], 2)
