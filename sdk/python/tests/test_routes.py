import pytest
from parley import Problem


def test_typed_routes_keep_values_whole_in_paths_and_queries(as_admin):
    async def scenario(admin):
        for key in ("a..b", "a/b?c=d#e", "100%"):
            await admin.routes.set_memory("global", key, {"value": 616581622363398142})
            found = await admin.routes.get_memory("global", key)
            assert (found["key"], found["value"]) == (key, 616581622363398142)
        page = await admin.routes.list_memory("global", prefix="a/b?", limit=1)
        assert [item["key"] for item in page["items"]] == ["a/b?c=d#e"]
        assert (await admin.routes.list_calls(roots=True))["items"] == []
        with pytest.raises(Problem, match="no such call"):
            await admin.routes.get_call("../agents")

    as_admin(scenario)
