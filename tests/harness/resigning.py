"""Tokens and signatures that our own signer would never make, built without its help."""

import base64
import json

import msgspec

from budgetd.aauth.keys import b64url
from budgetd.aauth.tokens import AUTH_TYP
from budgetd.dev.parties import Agent

USUAL = ("@method", "@authority", "@path", "signature-key")


def make_jwt(key, payload, **header):
    """`payload` is claims, or raw bytes. `header` overrides the usual members; None removes one."""
    header = {"alg": key.public.alg, "typ": AUTH_TYP, "kid": key.kid} | header
    header = json.dumps({name: value for name, value in header.items() if value is not None})
    payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    signed = f"{b64url(header.encode())}.{b64url(payload)}"
    return f"{signed}.{b64url(key.sign(signed.encode()))}"


def holding(agent, token):
    """The same agent and key, presenting another token."""
    return Agent(agent.key, token, agent.claims, agent.clock)


def edited(request, headers=None, **fields):
    """A copy that is not signed again. A header whose value is None is removed."""
    merged = {k: v for k, v in (request.headers | (headers or {})).items() if v is not None}
    return msgspec.structs.replace(request, headers=merged, **fields)


def resigned(agent, request=None, covered=USUAL, parameters=None, label="sig", headers=None):
    """`request` with `headers`, signed again over `covered` under these signature parameters."""
    request = edited(request or agent.request(), headers)
    if parameters is None:
        parameters = f";created={agent.clock.seconds()}"
    values = request.headers | {
        "@method": request.method,
        "@authority": request.authority,
        "@path": request.path,
        "@query": f"?{request.query}",
        "@scheme": "https",
        "@request-target": f"{request.path}?{request.query}",
        "@target-uri": f"https://{request.authority}{request.path}?{request.query}",
    }
    field = "(" + " ".join(f'"{name}"' for name in covered) + ")" + parameters
    lines = [f'"{name}": {values.get(name, "")}' for name in covered]
    signature = agent.key.sign("\n".join([*lines, f'"@signature-params": {field}']).encode())
    signed = f"{label}=:{base64.b64encode(signature).decode()}:"
    return edited(request, {"signature-input": f"{label}={field}", "signature": signed})
