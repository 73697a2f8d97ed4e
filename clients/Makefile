# The Go and TypeScript stubs, and the linters for every client and example that is not Python.

export PATH := $(abspath ../.tools/bin):$(abspath typescript/node_modules/.bin):$(PATH)

GO_SCENARIOS = $(abspath ../tests/clients/backends/go/scenarios.go)
NODE_MODULES = typescript/node_modules/.package-lock.json
EXAMPLE_NODE_MODULES = ../examples/typescript/node_modules/.package-lock.json
SCRIPTS = clients/typescript/src/*.ts clients/typescript/*.mjs examples/typescript/*.ts \
	tests/clients/backends/typescript/*.mjs

.PHONY: generate lint lint-go lint-typescript lint-rust

generate: $(NODE_MODULES)
	cd go && buf generate
	cd typescript && buf generate

lint: lint-go lint-typescript lint-rust

# -race changes no finding, and shares the build cache with the tests. The scenario routes
# compile only beside the example.
lint-go:
	! gofmt -l go ../examples/go $(GO_SCENARIOS) | grep .
	go vet -C go -race ./...
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT \
		&& cp ../examples/go/main.go $(GO_SCENARIOS) "$$folder" \
		&& go vet -C ../examples/go -race "$$folder"/*.go

lint-typescript: $(NODE_MODULES) $(EXAMPLE_NODE_MODULES)
	tsc -p typescript
	tsc -p ../examples/typescript --noEmit
	cd .. && eslint --config clients/typescript/eslint.config.mjs $(SCRIPTS)
	cd .. && prettier --print-width 100 --check $(SCRIPTS)

lint-rust:
	cd ../examples/rust && cargo fmt --check && cargo clippy --quiet -- --deny warnings

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund
