"""Boards, and the open flow that builds a core for them. See docs/boards.md."""

from mnemogate.model.lazy import lazy_names

__getattr__, __all__ = lazy_names(
    __name__,
    {"BOARDS": "catalog", "estimate": "fit", "choose_lanes": "fit", "route": "flow", "synthesize": "flow"},
)
