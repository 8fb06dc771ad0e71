GOLANGCI_LINT_VERSION := v2.15.0
LINTERS := $(CURDIR)/.tools/linters/bin
GOLANGCI_LINT := $(CURDIR)/.tools/$(GOLANGCI_LINT_VERSION)/golangci-lint

.PHONY: build test lint bench schemas

build:
	CGO_ENABLED=0 go build -o bin/parley ./cmd/parley

# -count=1, because Go's cache does not know that e2e/ depends on the binary.
test: build
	scripts/with-rabbitmq go test -race -count=1 ./...
	cd bench && ../scripts/with-rabbitmq go run . -rounds 1 -messages 5 -events 64 >/dev/null

lint: $(GOLANGCI_LINT) $(LINTERS)/ruff
	go vet ./...
	$(GOLANGCI_LINT) run
	go mod tidy -diff
	cd bench && go vet ./... && $(GOLANGCI_LINT) run && go mod tidy -diff
	$(LINTERS)/ruff check --line-length 100 --select E,F,I,B,UP,ANN examples
	$(LINTERS)/ruff format --line-length 100 --check examples
	$(LINTERS)/mypy --strict --ignore-missing-imports examples
	$(LINTERS)/shellcheck .ci/run scripts/*
	PATH="$(LINTERS):$$PATH" actionlint
	PARLEY_KEY=x PARLEY_ADMIN_TOKEN=x RABBITMQ_PASSWORD=x $(LINTERS)/docker-compose config --quiet

bench: build
	cd bench && ../scripts/with-rabbitmq go run .

schemas:
	go run ./schemas/generate

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(LINTERS)/ruff:
	micromamba create --yes --quiet --prefix $(dir $(LINTERS)) --override-channels --channel conda-forge \
		ruff=0.16.9 mypy=2.3.0 shellcheck=0.11.0 actionlint docker-compose=5.5.1
