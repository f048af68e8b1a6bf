"""What `score` writes."""
