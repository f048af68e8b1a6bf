"""A place where a scan differs from an earlier scan of the same subject. It reads voxels, not tokens."""
