"""What users keep: saved audits and config files."""
