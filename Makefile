GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/.tools/$(GOLANGCI_LINT_VERSION)/golangci-lint

.PHONY: build test lint bench schemas

build:
	CGO_ENABLED=0 go build -o bin/parley ./cmd/parley

# -count=1, because Go's cache does not know that e2e/ depends on the binary.
test: build
	go test -race -count=1 ./...
	cd bench && go run . -rounds 1 -messages 5 >/dev/null

lint: $(GOLANGCI_LINT)
	go vet ./...
	$(GOLANGCI_LINT) run
	go mod tidy -diff
	cd bench && go vet ./... && $(GOLANGCI_LINT) run && go mod tidy -diff

bench: build
	cd bench && go run .

schemas:
	go run ./schemas/generate

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
