#!/bin/sh
# Writes the Python stubs: one copy for the sidecar, and one for the client, which installs alone.
set -eu
cd "$(dirname "$0")/.."
PATH="$PWD/.venv/bin:$PATH"

python -m grpc_tools.protoc -I proto --python_out=sidecar --grpc_python_out=sidecar \
    --mypy_out=quiet:sidecar --mypy_grpc_out=quiet:sidecar proto/budgetd/v1/*.proto
rm sidecar/budgetd/v1/errors_pb2_grpc.* sidecar/budgetd/v1/http_pb2_grpc.*
echo '"""Generated from proto/budgetd/v1 by `make generate`."""' >sidecar/budgetd/v1/__init__.py

client=clients/python/budgetd_client/v1
mkdir -p "$client"
for file in sidecar/budgetd/v1/*.py sidecar/budgetd/v1/*.pyi; do
    sed -e 's/^from budgetd\.v1 import/from budgetd_client.v1 import/' \
        -e "s/'budgetd\.v1\.\([a-z]*_pb2\)'/'budgetd_client.v1.\1'/" \
        "$file" >"$client/$(basename "$file")"
done
