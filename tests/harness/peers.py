"""introspection-aauth's servers on loopback, and an agent that gets its tokens from them."""

import json
import socket
import threading
from urllib.parse import urlsplit

import pytest

from budgetd.aauth.identifiers import PERSON_DWK
from budgetd.aauth.keys import SigningKey
from budgetd.aauth.tokens import AGENT_TYP
from budgetd.dev.parties import Agent
from tests.harness.issuers import RESOURCE, Issuer
from tests.harness.messages import claims_of
from tests.harness.sidecar import fetch
from tests.harness.tools import eventually

protocol = pytest.importorskip("introspection_aauth.protocol")
httpx = pytest.importorskip("httpx2")

PROVIDER = "https://agents.test"


class Network:
    """Maps identifiers to loopback URLs. Fill in `urls[RESOURCE]` once the sidecar listens."""

    def __init__(self, clock):
        self.clock = clock
        self.provider = Issuer(clock, PROVIDER, "aauth-agent.json")
        self.urls = {PROVIDER: self.provider.url}
        self._servers = []

    def client(self):
        """An HTTP client that keeps Host, and refuses every name that is not in `urls`."""
        urls = self.urls

        class Transport(httpx.AsyncHTTPTransport):
            async def handle_async_request(self, request):
                url = urls.get(f"https://{request.url.host}")
                if url is None:
                    raise httpx.ConnectError(f"{request.url.host} is not in this test")
                port = urlsplit(url).port
                request.url = request.url.copy_with(scheme="http", host="127.0.0.1", port=port)
                return await super().handle_async_request(request)

        return httpx.AsyncClient(transport=Transport(), trust_env=False)

    def serve(self, identifier, router):
        """Serves a FastAPI router as `identifier`, on a thread."""
        import fastapi
        import uvicorn

        app = fastapi.FastAPI()
        app.include_router(router)
        listener = socket.create_server(("127.0.0.1", 0))
        self.urls[identifier] = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, loop="asyncio"))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        self._servers.append((server, thread))
        eventually(lambda: server.started)

    def person_server(self, mission_budget, identifier="https://ps.test"):
        """A PersonServer whose person approves all that is asked, with this budget a mission."""
        from introspection_aauth.fastapi import person_server_router
        from introspection_aauth.person_server import ApprovalStatus, MemoryStore, PersonServer

        async def approve(tenant, approval):
            budget = protocol.Budget(**mission_budget)
            await server.decide(
                tenant, approval.id, ApprovalStatus.APPROVED, decided_by="alice", budget=budget
            )

        server = PersonServer(
            identifier,
            protocol.SigningKey.generate(),
            MemoryStore(),
            subject_secret=b"for tests only",
            agent_providers=[PROVIDER],
            http=self.client(),
            endpoint_base=f"{identifier}/aauth",
            default_tenant="acme",
            on_approval=approve,
            clock=self.clock.seconds,
        )
        self.serve(identifier, person_server_router(server))
        return server

    def trust(self, server):
        """The [[trust]] entry for one of its servers."""
        role = "person-server" if server.identity.dwk == PERSON_DWK else "access-server"
        return {"issuer": server.issuer, "role": role, "connect_to": self.urls[server.issuer]}

    def close(self):
        self.provider.close()
        for server, thread in self._servers:
            server.should_exit = True
            thread.join()


class MissionAgent:
    """An agent on an approved mission. `person` is an `Agent` with its person token."""

    def __init__(self, network, person_server="https://ps.test"):
        self._network, self._key = network, SigningKey.generate()
        self._self = network.provider.agent(
            person_server, "aauth:bot@agents.test", AGENT_TYP, self._key, aud=None, ps=person_server
        )
        mission = {"description": "Run a model", "resources": [RESOURCE], "login_hint": "alice"}
        self.person = self._holding(self._ask("mission", mission)["person_tokens"][RESOURCE])

    def exchange(self, resource_token, presented):
        """An `Agent` with the auth token for a challenge that `presented` got."""
        body = {"resource_token": resource_token, "presented_token": presented.token}
        return self._holding(self._ask("token", body)["auth_token"])

    def _holding(self, token):
        return Agent(self._key, token, claims_of(token), self._network.clock)

    def _ask(self, endpoint, value):
        answer = self._send(*self._self.post_json(f"/aauth/{endpoint}", value))
        if answer.status == 202:
            pending = urlsplit(answer.headers["location"]).path

            def decided():
                polled = self._send(self._self.request("GET", pending))
                return polled.status != 202 and polled

            answer = eventually(decided)
        assert answer.status == 200, answer.body
        return json.loads(answer.body)

    def _send(self, request, body=b""):
        url = self._network.urls[self._self.resource]
        headers = {"host": request.authority, **request.headers}
        return fetch(url, request.method, request.path, headers, body)
