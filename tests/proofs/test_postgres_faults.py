"""When PostgreSQL fails, or is set up to lose data, the sidecar fails closed."""

import contextlib
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from tests.harness.postgres import Postgres
from tests.harness.sidecar import fails_with
from tests.harness.tools import eventually
from tests.proofs.outage import Outage

psycopg = pytest.importorskip("psycopg", reason="the postgres extra is not installed")


@pytest.fixture(scope="module")
def server():
    """Apart from the shared one, because these tests break it."""
    with contextlib.closing(Postgres()) as server:
        yield server


@pytest.fixture
def sidecar(make_sidecar, server):
    return make_sidecar(ledger={"url": server.new_database()})


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@contextlib.contextmanager
def setting(server, name, value):
    """Changed under the sidecar's open connection."""

    def change(how, shown):
        sql(server.url(), f"ALTER SYSTEM {how}")
        sql(server.url(), "SELECT pg_reload_conf()")
        eventually(lambda: sql(server.url(), f"SHOW {name}") == shown)

    usual = sql(server.url(), f"SHOW {name}")
    change(f"SET {name} = '{value}'", [(value,)])
    try:
        yield
    finally:
        change(f"RESET {name}", usual)


def test_a_crash_of_the_server_loses_nothing_even_with_asynchronous_commit(server, sidecar, ps):
    with setting(server, "synchronous_commit", "off"), setting(server, "wal_writer_delay", "10s"):
        outage = Outage(sidecar, ps)
        server.stop()
        try:
            outage.expect_failure("Connection refused")
        finally:
            server.start()
    eventually(sidecar.ready)
    balance = sidecar.balance(outage.agent)
    assert (balance.spent, balance.held) == (100, 50)
    outage.expect_recovery()


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("default_transaction_read_only", "on", "read-only"), ("fsync", "off", "fsync = off")],
)
def test_a_server_that_cannot_keep_writes_stops_service(server, sidecar, ps, name, value, cause):
    outage = Outage(sidecar, ps)
    with setting(server, name, value):
        outage.expect_failure(cause)
    outage.expect_recovery()


def test_a_commit_that_did_not_reach_the_standby_is_not_acknowledged(server, sidecar, ps):
    hold_id = sidecar.hold(agent := ps.grant(), 100)
    cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    with setting(server, "synchronous_standby_names", "absent"), ThreadPoolExecutor() as pool:
        # Only once the checkpointer has seen the setting do commits wait.
        sql(server.url(), "CHECKPOINT")
        commit = pool.submit(sidecar.commit, hold_id, 40)
        while not wait([commit], timeout=0.05).done:
            sql(server.url(), cancel)
        with fails_with("LEDGER_UNAVAILABLE") as failure:
            commit.result()
        assert "synchronous replication" in failure.value.details()
    eventually(sidecar.ready)
    assert sidecar.commit(hold_id, 40).cost == sidecar.balance(agent).spent == 40


def test_a_failover_that_lost_transactions_is_refused(server, make_sidecar, ps):
    url = server.new_database()
    name = url.rpartition("/")[2]
    sidecar = make_sidecar(ledger={"url": url})
    sidecar.stop()
    sql(server.url(), f"CREATE DATABASE {name}_other TEMPLATE {name}")
    outage = Outage(sidecar.start(), ps)

    def swap():
        sql(server.url(), f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        sessions = (
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
        )
        eventually(lambda: not sql(server.url(), sessions))
        for old, new in ("", "_aside"), ("_other", ""), ("_aside", "_other"):
            sql(server.url(), f"ALTER DATABASE {name}{old} RENAME TO {name}{new}")
        sql(server.url(), f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    swap()
    outage.expect_failure("has lost transactions that it acknowledged")
    swap()
    outage.expect_recovery()


def test_a_database_that_cannot_store_every_name_is_refused(server, make_sidecar):
    sql(server.url(), "CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with pytest.raises(RuntimeError, match="encoding is LATIN1; create it with UTF8"):
        make_sidecar(ledger={"url": server.url("latin")})


def test_a_failure_to_connect_does_not_show_the_password(server, make_sidecar):
    with pytest.raises(RuntimeError, match="does not exist") as failure:
        make_sidecar(ledger={"url": server.url("absent").replace("postgres@", "postgres:hunter2@")})
    assert "hunter2" not in str(failure.value)
