"""How the user's scorer behaved: what it refused, how steady it is, and how well it matches the table."""
