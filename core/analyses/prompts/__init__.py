"""A language model that decides: its replies, its refusals, the placebo, a second prompt, and lists to rank."""
