"""Reports, word-length studies, paper reproductions and benchmarks."""

from mnemogate.model.lazy import lazy_names

__getattr__, __all__ = lazy_names(
    __name__, {"Study": "wordlength.study", "run_job": "job", "run_demo": "demo"}
)
