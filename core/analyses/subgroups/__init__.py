"""The search for people among whom errors, or a gap, concentrate."""
