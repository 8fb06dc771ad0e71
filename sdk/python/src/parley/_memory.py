"""Shared memory."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from . import api
from ._canon import plain
from ._client import Client, Problem
from ._requester import segment
from ._run import current


class Memory:
    """One scope: global, agent, agent:<id>, session:<id> or tree:<call id>.

    Inside a function each use is recorded, so a later run reads what the first did and writes
    nothing twice.
    """

    def __init__(self, client: Client, scope: str) -> None:
        self._client, self._path = client, f"/v1/memory/{quote(scope, safe='')}"

    def _key(self, key: str) -> str:
        return f"{self._path}/keys/{segment(key)}"

    async def _use(self, label: str, method: str, path: str, body: object = None) -> Any:
        run, body = current.get(None), plain(body)
        name = run.key(label, path, body) if run and run.info.call_id else ""

        async def work() -> Any:
            try:
                answer = await self._client.request(method, path, body, key=name)
            except Problem as problem:
                if (method, problem.code, problem.field) != ("GET", "not_found", "key"):
                    raise
                return None
            # What was written is on the record already.
            return answer if method in ("GET", "POST") else {"version": answer.get("version")}

        return await (run.recorded("memory", name, work) if run else work())

    async def entry(self, key: str) -> api.MemoryItem | None:
        """Returns a key's value, version, metadata and trust, if it exists."""
        found: api.MemoryItem | None = await self._use("get", "GET", self._key(key))
        return found

    async def get(self, key: str, default: object = None) -> Any:
        found = await self.entry(key)
        return found["value"] if found else default

    async def set(self, key: str, value: object, **options: object) -> int:
        """Returns the new version. The options are embedding, metadata, if_version and trust."""
        written = await self._use("set", "PUT", self._key(key), {"value": value} | options)
        return int(written["version"])

    async def delete(self, key: str) -> None:
        await self._use("delete", "DELETE", self._key(key))

    async def search(self, embedding: Sequence[float], **options: object) -> list[api.MemoryMatch]:
        """Returns the nearest entries. It takes limit, min_score, min_trust, prefix and filter."""
        asked = {"embedding": embedding, **options}
        return list((await self._use("search", "POST", f"{self._path}/search", asked))["items"])
