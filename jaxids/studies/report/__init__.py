"""A study's results as a page, tables, figures and sentences."""
