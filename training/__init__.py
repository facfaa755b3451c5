"""Trains the classifier of decisions. It is no part of the installed package."""
