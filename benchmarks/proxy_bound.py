"""Prompt tokens held for, against llama-server's own count: python -m benchmarks.proxy_bound.

It needs what .ci/install/50-llama.sh installs.
"""

import inspect
import json
import textwrap

from benchmarks.rig import Rig
from tests.harness.tools import ROOT
from tests.proxy.agents import CHAT, budget, chat, post
from tests.proxy.llama import llama_server

MODEL = {"input": "1", "output": "0"}  # So that an amount is a count of prompt tokens.


def tool(name, description, **parameters):
    properties = {key: {"type": "string", "description": text} for key, text in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


def prompts():
    manual = (ROOT / "docs/grpc.md").read_text()[:4000]
    code = inspect.getsource(textwrap.TextWrapper._wrap_chunks)
    tools = [
        tool("read_file", "Read a text file.", path="Where the file is"),
        tool("search", "Search the project.", pattern="A regular expression", folder="Where"),
        tool("run", "Run a shell command, and return its output.", command="The command"),
    ]
    call = {"name": "read_file", "arguments": json.dumps({"path": "textwrap.py"})}
    agent_turns = [
        {"role": "user", "content": "Why are long words split?"},
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "1", "content": code[:2000]},
    ]
    paragraphs = [each for each in manual.split("\n\n") if each][:9]
    turns = [
        {"role": ("user", "assistant")[n % 2], "content": each} for n, each in enumerate(paragraphs)
    ]
    japanese = "来週の会議の議題をまとめて、参加者に送るメールの下書きを書いてください。"
    return {
        "A short question": (CHAT, chat("What is the capital of France?")),
        "A page of a manual": (CHAT, chat(f"Summarize this:\n{manual}")),
        "Python source": (CHAT, chat(f"Review this:\n{code}")),
        "Japanese": (CHAT, chat(japanese * 5)),
        "Nine turns": (CHAT, chat(messages=turns)),
        "Three tools": (CHAT, chat("Find the tests.", tools=tools)),
        "Tools, a call and its result": (CHAT, chat(messages=agent_turns, tools=tools)),
        "Completions": ("/v1/completions", {"prompt": code[:2000]}),
        "Responses": ("/v1/responses", {"instructions": "Summarize.", "input": manual[:2000]}),
    }


def main():
    print("| Prompt | Actual tokens | Held by bytes | Held by tokenizer |\n|---|---|---|---|")
    with Rig() as rig, llama_server(rig.folder / "llama.log", "--ctx-size", "8192") as url:
        section = {"upstream": url, "scope": "inference", "models": {"m": MODEL}}
        proxies = [
            rig.enter_context(rig.running(rig.new_sidecar(proxy=section | {"backend": kind})))
            for kind in ("other", "llama.cpp")
        ]
        for name, (path, fields) in prompts().items():
            body = fields | {"max_tokens": 1}
            held = [budget(post(each, rig.ps.grant(1), body, path)).required for each in proxies]
            actual = budget(post(proxies[0], rig.ps.grant(10**6), body, path)).cost
            if min(held) < actual:
                raise SystemExit(f"{name}: held {min(held)} for {actual} tokens")
            cells = " | ".join(f"{each:,} ({each / actual:.2f}x)" for each in held)
            print(f"| {name} | {actual:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
