"""Flow alerts and incidents as files, as text and as a page."""
