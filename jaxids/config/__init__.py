"""What a config can say, how it is loaded, and components by name."""
