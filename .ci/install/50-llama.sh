#!/bin/sh
# The proxy's suite runs against a real llama-server, with a small model made from its weights.
set -eu

if [ ! -x .tools/llama/bin/llama-server ]; then
    micromamba create -y -q -p "$PWD/.tools/llama" -c conda-forge 'llama.cpp=9222=cpu*'
fi
if [ ! -f .tools/smol.gguf ]; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    .venv/bin/uv pip install -q -p .venv --target "$scratch" gguf==0.19.0 safetensors huggingface_hub
    PYTHONPATH=$scratch .venv/bin/python tests/proxy/build_model.py .tools/smol.gguf.part
    mv .tools/smol.gguf.part .tools/smol.gguf
fi
