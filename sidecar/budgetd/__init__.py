"""A sidecar that enforces AAuth budgets."""
