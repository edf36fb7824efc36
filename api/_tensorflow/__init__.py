"""What `import tensorflow` gives, once that has been asked for."""
