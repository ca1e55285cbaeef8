"""Detectors: configs, training, scoring, saving and loading."""
