name: reminders
version: "1.0.0"
description: Reminds you later, as a serverless agent that Parley calls over HTTP and that need not run in between.
build: [npm, ci, --ignore-scripts, --prefer-offline, --no-audit, --no-fund]
run: [node, --import, ../sdk-from-source.ts, host.ts]
secrets:
  - name: OPENAI_API_KEY
    description: A key for OpenAI, or for the endpoint in OPENAI_BASE_URL.
env:
  MODEL: gpt-5-mini
  OPENAI_BASE_URL: ""
