"""A core behind two serial pins. `wire` defines the format, and `bridge` is the hardware."""
