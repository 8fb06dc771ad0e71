name: review
version: "1.0.0"
description: Has a coding agent review a change in a git repository. Each command or edit that it asks for waits for your approval.
build: [go, build, -o, review, .]
run: [./review]
capabilities: [code-review]
secrets:
  - name: ANTHROPIC_API_KEY
    description: For Claude Code, or for OpenCode with a model of Anthropic's
    optional: true
  - name: OPENAI_API_KEY
    description: For Codex, or for OpenCode with a model of OpenAI's
    optional: true
env:
  REVIEW_REPOSITORY: ""
  REVIEW_AGENT: claude-code
  REVIEW_MODEL: ""
  ANTHROPIC_BASE_URL: https://api.anthropic.com
  OPENAI_BASE_URL: https://api.openai.com/v1
