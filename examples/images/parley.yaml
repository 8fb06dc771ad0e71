name: illustrator
version: "1.0.0"
description: Draws and captions a picture, and passes the file by reference so that it stays out of the log.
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
  IMAGE_MODEL: gpt-image-1
