"""Files and arrays to pixels and geometry. Knows no model."""
