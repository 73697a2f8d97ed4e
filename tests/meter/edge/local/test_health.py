"""The admin listener reports on the main event loop from outside it."""

import http.client

from budgetd import app


async def test_a_stopped_event_loop_fails_both_probes(local, monkeypatch):
    def probe(path):
        """It blocks the loop that the sidecar shares with this test."""
        connection = http.client.HTTPConnection(local.app.addresses["admin"], timeout=30)
        connection.request("GET", path)
        with connection.getresponse() as response:
            answer = response.status, response.read().decode()
        connection.close()
        return answer

    assert (probe("/healthz"), probe("/readyz")) == ((200, "ok\n"), (200, "ready\n"))
    monkeypatch.setattr(app, "HUNG_AFTER_S", 0)
    assert probe("/healthz") == probe("/readyz") == (503, "the event loop has stopped\n")
