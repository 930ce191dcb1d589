"""The audit within each segment and each period."""
