"""SQLite and PostgreSQL: load, persist, migrate and commit in groups. No budget rules.

Each role has one `head` row, and every write transaction starts by locking it. So batches are
serialized across threads, processes and replicas alike, and the journal's order is the order
of commits. The head's version tells a process whether anyone else has written since it last
did; if not, its cached rows are still true.
"""
