"""Bytes to batches of cells: one module for each file format."""
