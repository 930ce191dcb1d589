"""Files that ship with the product: the report template and the examples."""
