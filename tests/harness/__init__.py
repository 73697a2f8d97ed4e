"""Real sidecars, issuers and databases for the tests to drive. Everything listens on loopback."""
