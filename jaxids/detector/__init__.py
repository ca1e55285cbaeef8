"""Detectors: training, calibrating, measuring, saving and loading."""
