"""Plumbing that knows nothing of images: safe writes, locks and progress."""
