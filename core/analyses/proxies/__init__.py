"""The single features, or words, that give a group away."""
