"""Word lengths and sizes against accuracy and cost, for any memory. See docs/studies.md."""
