"""Resizing, windowing, registering, tiling and masking."""
