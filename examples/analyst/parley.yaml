name: analyst
version: "1.0.0"
description: Answers questions about your mesh with read-only SQL, once you grant it the role analyst.
build: [go, build, -o, agent, .]
run: [./agent]
secrets:
  - name: OPENAI_API_KEY
    description: A key for OpenAI, or for the endpoint in OPENAI_BASE_URL.
env:
  MODEL: gpt-5-mini
  OPENAI_BASE_URL: ""
