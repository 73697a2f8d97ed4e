import pytest

from budgetd.store.location import connect, own_sqlite
from tests.harness.clocks import ManualClock


@pytest.fixture
def config(make_sidecar, ledger_section):
    """Of an empty ledger, on each store in turn."""
    config = make_sidecar(start=False, ledger=ledger_section).config
    with own_sqlite(config):
        yield config


@pytest.fixture
def time():
    return ManualClock()


@pytest.fixture
def new_connection(config, time):
    made = []

    def make():
        made.append(connect(config, time))
        return made[-1]

    yield make
    for database in made:
        database.close()
