name: researcher
version: "1.0.0"
description: Researches a question by splitting it again and again, and loses no work when it is killed.
build:
  - [python3, -m, venv, --system-site-packages, --without-pip, .venv]
  - [.venv/bin/python, -m, pip, install, --quiet, -r, ../requirements.txt]
run: [.venv/bin/python, agent.py]
secrets:
  - name: OPENAI_API_KEY
    description: A key for OpenAI, or for the endpoint in OPENAI_BASE_URL.
env:
  PYTHONPATH: ../../sdk/python/src
  MODEL: gpt-5-mini
  OPENAI_BASE_URL: ""
  SOURCE: ""
