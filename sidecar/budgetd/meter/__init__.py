"""The meter role: verifies callers, runs ledger commands for them, and words its refusals."""
