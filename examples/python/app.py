"""A streaming endpoint with a hard cap. Run it with `uvicorn app:app`."""

import asyncio
from collections.abc import AsyncIterator

from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from starlette.types import Scope

from budgetd_client import BudgetMiddleware, Price, hold_of

PER_TOKEN = 10


class Job(BaseModel):
    prompt: str = ""
    max_tokens: int


def price(scope: Scope, body: bytes) -> Price:
    return Price(Job.model_validate_json(body).max_tokens * PER_TOKEN, scopes=["inference"])


app = FastAPI()
app.add_middleware(BudgetMiddleware, price=price)


@app.post("/v1/generate")
async def generate(job: Job, request: Request) -> StreamingResponse:
    hold = hold_of(request)

    async def tokens() -> AsyncIterator[str]:
        hold.report(0)
        for count, word in enumerate(job.prompt.split()[: job.max_tokens], 1):
            await asyncio.sleep(0.02)  # your model goes here
            hold.report(count * PER_TOKEN)
            yield f"data: {word}\n\n"

    return StreamingResponse(tokens(), media_type="text/event-stream")
