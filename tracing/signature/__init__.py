"""Nested structures and call keys."""
