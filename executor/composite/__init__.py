"""Type specs, and the composite values that the runtime itself knows."""
