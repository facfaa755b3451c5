"""Opens one history, and answers from it."""
