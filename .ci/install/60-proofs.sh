#!/bin/sh
# tests/proofs traces system calls, and builds a small C library.
set -eu

missing=""
command -v strace >/dev/null || missing="$missing strace"
command -v gcc >/dev/null || missing="$missing gcc libc6-dev"
if [ -n "$missing" ]; then
    # shellcheck disable=SC2086
    apt-get install -y -q --no-install-recommends $missing
fi
