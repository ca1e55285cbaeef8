"""The default scorer: trees, mixtures and a network on ramps, and how they are joined."""
