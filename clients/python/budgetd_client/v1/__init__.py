"""Generated from proto/budgetd/v1 by `make generate`."""
