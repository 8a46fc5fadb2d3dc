"""The sparse BCPNN cores. See docs/bcpnn.md."""
