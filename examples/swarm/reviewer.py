"""The swarm's reviewer of security. See main.go."""

from parley import Agent

app = Agent("security", capabilities=["review"])


@app.skill()
def check(diff: str) -> list[str]:
    """Looks for secrets in a diff."""
    return [f"a {word} is in the code" for word in ("password", "api_key") if word in diff]


app.run()
