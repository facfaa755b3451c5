"""The facets of `Memory`, a module each."""
