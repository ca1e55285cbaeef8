"""The default scorer: trees, a mixture and a network on ramps, and how they are joined."""
