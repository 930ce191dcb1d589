"""Which features account for the gap in the model's mean score."""
