"""Adapters between a core's two streams and the buses. They know no memory."""
