"""gRPC: messages in, use cases called, messages out."""
