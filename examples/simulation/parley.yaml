name: crowd
version: "1.0.0"
description: Simulates 100 people who react to an offer, all at once, and then to each other.
build: [npm, ci, --ignore-scripts, --prefer-offline, --no-audit, --no-fund]
run: [node, --import, ../sdk-from-source.ts, agent.ts]
secrets:
  - name: OPENAI_API_KEY
    description: A key for OpenAI, or for the endpoint in OPENAI_BASE_URL.
env:
  MODEL: gpt-5-mini
  OPENAI_BASE_URL: ""
