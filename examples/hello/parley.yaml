name: greeter
version: "1.0.0"
description: Greets you, and is the smallest agent.
build: [go, build, -o, agent, .]
run: [./agent]
