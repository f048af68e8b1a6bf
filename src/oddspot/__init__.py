"""Few-shot visual anomaly detection."""
