"""A metering proxy for OpenAI-compatible inference servers."""
