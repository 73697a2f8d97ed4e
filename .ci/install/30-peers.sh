#!/bin/sh
# Other people's AAuth and RFC 9421 libraries for Node.js. The Python ones are in the requirements.
set -eu

npm ci --prefix tests/interop/node --ignore-scripts --no-audit --no-fund
