"""Aids to training loops."""
