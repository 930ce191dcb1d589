"""Rankings: positions within lists, the share of the top places at every cut, and the order shown."""
