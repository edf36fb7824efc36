"""Batching: from a graph for one row to a graph for all."""
