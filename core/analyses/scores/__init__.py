"""Whether a score means the same in each group, and ranks each as well."""
