"""Data set layouts, metrics and the few-shot protocol."""
