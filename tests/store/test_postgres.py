"""PostgreSQL's locks."""

import pytest

from budgetd.store import postgres as store
from budgetd.store.database import StoreError
from tests.store.jars import JARS, Jar, JarBook, add, stored


@pytest.fixture
def ledger_section(postgres):
    return {"url": postgres.new_database()}


def test_a_replica_that_freezes_loses_its_lock_and_cannot_write_when_it_wakes(
    new_connection, time, monkeypatch
):
    frozen, other = (JarBook(new_connection(), time).open() for _ in range(2))
    with monkeypatch.context() as patch:
        patch.setattr(store, "_LOCK_HEAD", store._LOCK_HEAD.replace("'10s'", "'200ms'"))
        frozen.database.begin("jars")
    assert other.run(add(1)) == 1
    for _ in range(2):  # The second try must not find a new connection, outside any transaction.
        with pytest.raises(StoreError):
            frozen.database.write(JARS, [Jar("top", "a", 100)])
    with pytest.raises(StoreError):
        frozen.database.commit()
    assert stored(other.database) == {"a": 1}


def test_one_role_does_not_wait_for_another(new_connection, time):
    busy, other = (JarBook(new_connection(), time, role).open() for role in ("jars", "tins"))
    busy.begin()
    assert other.run(add(1)) == 1


def test_a_key_is_found_by_its_index_even_in_a_table_that_is_still_small(new_connection, time):
    book = JarBook(new_connection(), time).open()
    book.run(add(1))
    book.database.execute("ANALYZE jars")
    scans = "SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relname = 'jars'"
    book.begin()
    before = book.database.query(scans)
    assert book.database.fetch(JARS, [("top", "a")]) == [Jar("top", "a", 1)]
    assert book.database.query(scans) == before
