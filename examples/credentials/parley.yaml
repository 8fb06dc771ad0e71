name: grader
version: "1.0.0"
description: Grades an essay, and gives a certificate that anyone can verify without your server.
build: [go, build, -o, agent, .]
run: [./agent]
secrets:
  - name: OPENAI_API_KEY
    description: A key for OpenAI, or for the endpoint in OPENAI_BASE_URL.
env:
  MODEL: gpt-5-mini
  OPENAI_BASE_URL: ""
