"""A stream of flows to alerts and incidents, and their writers."""
