"""Keras imports DTensor whether or not it is used."""


def __getattr__(name: str) -> object:
    raise AttributeError(f"dtensor.{name}: DTensor is out of funcgraph's scope.")
