"""Values as words, for any interface."""
