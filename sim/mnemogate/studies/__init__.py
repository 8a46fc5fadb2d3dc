"""Reports, word-length studies, paper reproductions and benchmarks."""
