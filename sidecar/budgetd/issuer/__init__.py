"""The issuer's use cases, and its calls to resources."""
