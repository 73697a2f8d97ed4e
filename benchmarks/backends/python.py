"""One FastAPI backend that answers at once, behind our middleware or behind the peer's.

python -m benchmarks.backends.python ours | peer JWKS_URL
"""

import json
import os
import sys
import time

import uvicorn
from fastapi import FastAPI, Request, Response

MESSAGE = {"role": "assistant", "content": "Word."}
ANSWER = json.dumps(
    {
        "choices": [{"index": 0, "message": MESSAGE, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20},
    }
)

app = FastAPI()


def ours():
    from budgetd_client import BudgetMiddleware, Price, hold_of

    app.add_middleware(BudgetMiddleware, price=lambda *_: Price(100, scopes=["inference"]))
    return lambda request: hold_of(request).report(30)


def peer(jwks_url):
    from regent_httpsig import HttpsigConfig, HttpsigVerifier
    from regent_httpsig.fastapi import BudgetMiddleware

    config = HttpsigConfig(
        resource_url="https://api.test",
        trusted_ps={"https://ps.test": jwks_url},
        insecure_hosts=frozenset({"127.0.0.1"}),
    )
    verifier = HttpsigVerifier(config)
    app.add_middleware(BudgetMiddleware, verifier=verifier, price_fn=lambda _: 100, require=True)
    return lambda request: setattr(request.state, "budget_cost", 30)


@app.post("/v1/chat/completions")
async def complete(request: Request):
    headers = {"Handler-Entered": str(time.time_ns() // 1000)}
    report(request)
    return Response(ANSWER, headers=headers, media_type="application/json")


if __name__ == "__main__":
    report = {"ours": ours, "peer": peer}[sys.argv[1]](*sys.argv[2:])
    uvicorn.run(
        app,
        port=int(os.environ["PORT"]),
        loop="uvloop",
        http="httptools",
        log_level="warning",
        timeout_keep_alive=120,
    )
