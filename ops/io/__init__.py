"""Ops that write files, or run on the client for them."""
