"""Synthetic parts, for trying oddspot without data."""
