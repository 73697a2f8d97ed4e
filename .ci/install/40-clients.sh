#!/bin/sh
# The clients' suites need Go, Node.js and Rust, which the machine has, and protoc for tonic.
set -eu

if ! command -v protoc >/dev/null || [ ! -e /usr/include/google/protobuf/duration.proto ]; then
    apt-get install -y -q --no-install-recommends protobuf-compiler libprotobuf-dev
fi
cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
