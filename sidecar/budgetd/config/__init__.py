"""The configuration: its keys, and reading them from a file and the environment."""
