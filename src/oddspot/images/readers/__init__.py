"""One reader to a format. Each gives pixels and geometry."""
