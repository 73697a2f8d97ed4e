# Linters for the benchmarks' Go and JavaScript. Run the benchmarks with `make bench` at the root.

export PATH := $(abspath ../clients/typescript/node_modules/.bin):$(PATH)

.PHONY: lint
lint:
	! gofmt -l . | grep .
	go vet -race ./...
	cd .. && eslint --config clients/typescript/eslint.config.mjs benchmarks/backends/*.mjs
	prettier --print-width 100 --check backends/*.mjs
