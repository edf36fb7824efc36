"""The private modules of TensorFlow that libraries import. No other folder knows their names."""

# For each path below `tensorflow`, the module in this folder that stands for it.
MODULES: dict[str, str] = {}
