#!/usr/bin/env bash
# buf lints the contract, and grpcurl drives it through reflection. This also makes .tools.
set -euo pipefail
if [ ! -x .tools/bin/buf ] || [ ! -x .tools/bin/grpcurl ]; then
    micromamba create --quiet --yes --prefix "$PWD/.tools" --channel conda-forge buf=1.66.0 grpcurl=1.9.3
fi
