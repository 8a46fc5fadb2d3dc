"""Adapters between a core's two streams and the buses. They know no memory."""

from mnemogate.model.lazy import lazy_names

__getattr__, __all__ = lazy_names(__name__, {"OnBus": "catalog"})
