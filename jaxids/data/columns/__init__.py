"""Names and values to roles, labels and times; and the known layouts."""
