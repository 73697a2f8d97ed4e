#!/usr/bin/env bash
# buf lints the contract, and grpcurl drives it through reflection.
set -euo pipefail
if [ ! -x .tools/bin/buf ] || [ ! -x .tools/bin/grpcurl ]; then
    mkdir -p .tools/bin
    micromamba create --quiet --yes --prefix "$PWD/.tools/proto" --channel conda-forge \
        buf=1.66.0 grpcurl=1.9.3
    ln -sf ../proto/bin/buf ../proto/bin/grpcurl .tools/bin/
fi
