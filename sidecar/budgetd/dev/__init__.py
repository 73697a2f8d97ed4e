"""A local person server and agent, for trying budgetd, and for its tests and benchmarks."""
