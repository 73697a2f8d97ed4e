"""What the sidecar is compared with, besides the peer."""

import re
import subprocess
import time

import nacl.bindings
import nacl.signing
import psycopg

_TWO_STATEMENTS = """
\\set token random(1, 1000)
UPDATE budgets SET held = held + 100 WHERE id = :token AND spent + held + 100 <= granted;
UPDATE budgets SET held = held - 100, spent = spent + 30 WHERE id = :token;
"""


def verifications_per_second(count=20_000):
    """One core, doing only Ed25519 verification of a kilobyte with PyNaCl."""
    key = nacl.signing.SigningKey.generate()
    signed, public = bytes(key.sign(bytes(1000))), bytes(key.verify_key)
    started = time.perf_counter()
    for _ in range(count):
        nacl.bindings.crypto_sign_open(signed, public)
    return count / (time.perf_counter() - started)


def plain_postgres_pairs_per_second(postgres, seconds):
    """A ledger of two synced statements that verifies nothing, at its best number of clients."""
    url = postgres.new_database()
    with psycopg.connect(url) as connection:
        connection.execute(
            "CREATE TABLE budgets (id int PRIMARY KEY, granted bigint, spent bigint, held bigint);"
            "INSERT INTO budgets SELECT generate_series(1, 1000), 1e12, 0, 0"
        )

    def rate(clients):
        options = ["-n", "-M", "prepared", "-f", "-", f"-c{clients}", f"-T{max(1, round(seconds))}"]
        shown = subprocess.run(
            [postgres.programs / "pgbench", *options, url],
            input=_TWO_STATEMENTS,
            capture_output=True,
            text=True,
            check=True,
        ).stdout
        return float(re.search(r"tps = ([\d.]+)", shown)[1])

    return max(rate(clients) for clients in (4, 16, 64))
