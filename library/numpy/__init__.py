"""NumPy's functions for tensors: `experimental.numpy`."""
