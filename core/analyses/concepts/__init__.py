"""The effect of concepts in a text on the model's output."""
