"""Language models that decide: prompts, the reading of replies, and open models that are run here."""
