"""Calls to other AAuth servers, for both roles."""
