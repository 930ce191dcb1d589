"""Real edits: the group is changed in the input and nothing else is, and the model itself answers both versions."""
