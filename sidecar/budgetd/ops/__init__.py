"""The operator's use cases: seeing, checking and keeping a ledger."""
