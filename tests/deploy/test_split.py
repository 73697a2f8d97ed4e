"""Two SQLite ledgers behind one address show themselves."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from budgetd.meter.split import MAX_INTERVAL_MS
from tests.harness.sidecar import fails_with, fetch
from tests.harness.tools import eventually


class Front(ThreadingHTTPServer):
    """The resource's public address. `answer(target)` gives a body, or None to hang up."""

    def __init__(self, clock):
        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self):
                front.connections.append(self.client_address)
                body = front.answer(self.path)
                if body is None:
                    self.close_connection = True
                    return
                self.send_response(200)
                self.send_header("content-length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *args):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        front, self.clock, self.connections = self, clock, []
        self.answer = lambda target: None
        self.resource = {"connect_to": f"http://127.0.0.1:{self.server_port}"}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def route_to(self, sidecar):
        self.answer = lambda target: fetch(sidecar.http_url, "GET", target).body

    def until(self, condition):
        def hurried():
            self.clock.advance(MAX_INTERVAL_MS / 1000 / 20)
            return condition()

        eventually(hurried)

    def await_a_finished_probe(self):
        """A sidecar makes one at a time, so the start of a second shows that one has ended."""
        seen = len(self.connections)
        self.until(lambda: len(self.connections) >= seen + 2)


@pytest.fixture
def front(clock):
    with Front(clock) as server:
        yield server
        server.shutdown()


def test_the_younger_ledger_stops_granting_and_says_why(make_sidecar, front, ps):
    older = make_sidecar(resource=front.resource)
    younger = make_sidecar(resource=front.resource)
    agent = ps.grant(1000)
    hold = younger.hold(agent, 100)

    front.route_to(younger)
    front.until(lambda: any("younger ledger" in line["message"] for line in older.logs()))
    assert older.ready() and younger.ready()

    front.route_to(older)
    front.until(lambda: not younger.ready())
    health = younger.run("health")
    assert health.returncode == 1
    assert "an older ledger" in health.stdout and "ledger.url" in health.stdout
    with fails_with("SPLIT_LEDGER"):
        younger.reserve(agent, 1)
    with fails_with("SPLIT_LEDGER"):
        younger.extend(hold, max_cost=200)
    assert younger.commit(hold, 40).cost == 40
    assert older.ready()
    older.spend(agent, 1)


def test_a_copy_of_a_ledgers_volume_is_a_second_ledger(make_sidecar, front):
    original = make_sidecar()
    copy = make_sidecar(start=False, resource=front.resource)
    original.stop()
    shutil.copytree(original.folder / "data", copy.folder / "data")
    front.route_to(original.start())
    copy.start()
    front.until(lambda: not copy.ready())


def test_only_a_live_ledger_for_the_same_resource_counts(make_sidecar, front, ps):
    neighbour = make_sidecar(resource={"issuer": "https://other.test"})
    dead = make_sidecar()
    probe = f"/.well-known/aauth-resource.json?budgetd_probe={'0' * 32}"
    cached = fetch(dead.http_url, "GET", probe)
    assert cached.json["budgetd_probe"] and cached.headers["cache-control"] == "no-store"
    dead.kill()

    front.answer = lambda target: cached.body
    rightful = make_sidecar(resource=front.resource)
    front.await_a_finished_probe()
    front.route_to(neighbour)
    front.await_a_finished_probe()
    # Behind a balancer of connections, one that was kept would never reach another replica.
    assert len(set(front.connections)) == len(front.connections)
    front.answer = lambda target: None
    front.await_a_finished_probe()

    assert rightful.ready()
    rightful.spend(ps.grant(), 1)
    assert {line["level"] for line in rightful.logs()} == {"info"}
