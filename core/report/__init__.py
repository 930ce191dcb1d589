"""The parts of a report that belong to no one analysis, and the whole, put together from their blocks."""
