"""Searching a config's settings for those that do best on validation rows."""
