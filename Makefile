GOLANGCI_LINT_VERSION := v2.15.0
LINTERS := $(CURDIR)/.tools/linters/bin
GOLANGCI_LINT := $(CURDIR)/.tools/$(GOLANGCI_LINT_VERSION)/golangci-lint
RESTATE_VERSION := 1.7.12
RESTATE := $(CURDIR)/.tools/restate-$(RESTATE_VERSION)/restate-server
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
FUZZTIME ?= 30s
# SQLite's own code is translated C with a memory for each connection, and very slow when the race detector watches it.
RACE := -race -gcflags=github.com/ncruces/go-sqlite3-wasm/...=-race=false
# Only the race detector needs cgo. All else then shares one set of compiled packages.
export CGO_ENABLED := 0
.PHONY: build modelmock test test-race test-bench test-memory race-packages test-sdks test-python test-typescript test-frameworks test-harness chaos fuzz fixture lint lint-python lint-typescript linters bench schemas dist

build:
	go build -o bin/parley ./cmd/parley

test: build
	$(MAKE) --jobs 2 test-sdks test-memory race-packages
	$(MAKE) --jobs 2 test-race test-bench

# -count=1, because Go's cache does not know that e2e/ depends on the binary. Many tests mostly wait, so more run at once than there may be cores.
test-race:
	CGO_ENABLED=1 scripts/with-node scripts/with-grpc scripts/with-chromium scripts/with-postgres scripts/with-prometheus scripts/with-rabbitmq go test $(RACE) -count=1 -parallel 4 -timeout 45m ./...

# This shows only that the benchmark still runs.
test-bench: build
	cd bench && ../scripts/with-node ../scripts/with-rabbitmq go run . -rounds 1 -messages 5 -events 64 -agents 20 -beat 300ms >/dev/null

# The race detector multiplies a server's memory, so these tests run without it.
test-memory:
	nice go test -count=1 ./e2e -run 'BoundedMemory$$'

# The SDKs' tests mostly wait, so test-memory runs and the race detector's packages are compiled meanwhile.
race-packages:
	CGO_ENABLED=1 nice go build $(RACE) ./...

test-sdks:
	$(MAKE) --jobs 1 test-python test-typescript test-frameworks

test-python: build
	scripts/with-rabbitmq sh -c '"$$PARLEY_TEST_PYTHON" -m pytest -q sdk/python'

test-typescript: build modelmock
	scripts/with-node npm test --silent --prefix sdk/typescript

test-frameworks: build modelmock
	scripts/test-frameworks

# The real coding agents are large, so make test has a small one in their place.
test-harness:
	go mod download
	scripts/with-coding-agents go test -count=1 -parallel 2 -timeout 30m ./e2e -run '^TestRealCodingAgents$$'

modelmock:
	go build -o bin/modelmock ./internal/modelmock/serve

# SEED=0 picks a random seed. Every other round is erasable, and with ERASABLE=1 each is.
chaos: FAULTS ?= 1000
chaos: SEED ?= 1
chaos:
	scripts/with-rabbitmq go test -count=1 -timeout 2h -v ./e2e -run '^TestChaos$$' -chaos.faults=$(FAULTS) -chaos.seed=$(SEED) $(ERASABLE:%=-chaos.erasable)

lint: $(GOLANGCI_LINT) linters lint-python lint-typescript
	go vet ./...
	$(GOLANGCI_LINT) run
	go mod tidy -diff
	cd schemas/go && go mod tidy -diff
	cd bench && go vet ./... && $(GOLANGCI_LINT) run && go mod tidy -diff
	$(LINTERS)/shellcheck .ci/run scripts/*
	$(LINTERS)/biome ci --error-on-warnings
	PATH="$(LINTERS):$$PATH" actionlint
	PARLEY_KEY=x PARLEY_ADMIN_TOKEN=x RABBITMQ_PASSWORD=x $(LINTERS)/docker-compose config --quiet

# The examples are checked apart, because several are called agent.py.
lint-python: linters
	$(LINTERS)/ruff check .
	$(LINTERS)/ruff format --check .
	$(LINTERS)/mypy --strict --exclude 'parley/(langgraph|openai_agents)\.py' sdk/python/src schemas/python_api.py
	$(LINTERS)/python schemas/python_api.py --check
	for example in examples/*/*.py bench/agents.py; do \
		MYPYPATH=sdk/python/src $(LINTERS)/mypy --strict --ignore-missing-imports $$example || exit; \
	done

# This checks the types, and that those of the API are not stale. Biome is part of lint.
# The examples' libraries go under .tools, since the binary embeds examples/.
lint-typescript:
	scripts/with-node npm run --silent --prefix sdk/typescript check
	mkdir -p .tools/examples && cp examples/serverless/package*.json .tools/examples
	scripts/with-node sh -c 'cd .tools/examples && npm ci --loglevel=error --ignore-scripts --prefer-offline'
	scripts/with-node node sdk/typescript/node_modules/typescript-native/bin/tsc --project examples

bench: build $(RESTATE)
	cd bench && ../scripts/with-node ../scripts/with-rabbitmq go run . -restate $(RESTATE) $(BENCHFLAGS)
schemas:
	go run ./schemas/generate
	cd schemas/go && go tool oapi-codegen -config oapi-codegen.yaml -o ../../sdk/go/client/types.gen.go ../openapi.json
	python3 schemas/python_api.py
	cd schemas/proto && ../../scripts/with-grpc sh -c '"$$PARLEY_TEST_BUF" generate'
	scripts/with-node npm run --silent --prefix sdk/typescript generate

# VERSION is the commit's tag unless it is given. PYTHON needs pip and setuptools 77 or later.
dist:
	scripts/dist $(PLATFORMS)

# Go fuzzes one target at a time. What it finds lands in the package's testdata/fuzz, and is a seed from then on.
fuzz:
	@grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z0-9]+' * | grep -E '$(FUZZ)' | while IFS=': ' read -r file _ target; do \
		echo $$target; go test ./$${file%/*} -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $(FUZZFLAGS) || exit; \
	done

# Records what this version stores, for every later one to open. FIXTURE names it, where the format has a fixture already.
fixture:
	scripts/with-node scripts/with-rabbitmq go test -tags fixture -count=1 -run '^TestRecordAFixture$$' ./e2e $(FIXTURE:%=-fixture=%)

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

# npm installs the package for this platform, whose program is used without its launcher.
$(RESTATE):
	npm install --silent --ignore-scripts --no-audit --no-fund --no-update-notifier --prefix $(@D) @restatedev/restate-server@$(RESTATE_VERSION)
	ln -sf $(@D)/node_modules/@restatedev/restate-server-*/bin/restate-server $@

# mypy reads the types of the SDK's dependencies.
linters:
	@scripts/conda-env $(dir $(LINTERS)) ruff=0.16.9 mypy=2.3.0 shellcheck=0.11.0 actionlint docker-compose=5.5.1 biome=2.4.10 \
		'httpx>=0.27' 'pydantic>=2.7' 'websockets>=15'
