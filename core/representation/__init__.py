"""From text, features or vectors to a matrix and the model that reads it."""
