"""A second model on the same rows, compared with the audited one in pairs."""
