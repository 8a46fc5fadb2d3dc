"""The inference core of the RBF network."""
