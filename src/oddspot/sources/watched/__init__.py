"""A folder that a camera writes into."""

from oddspot.sources.watched.folder import WatchedFolder

__all__ = ["WatchedFolder"]
