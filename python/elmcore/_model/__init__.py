"""Trained models: their steps, prediction, export and the bytes of a file. Needs NumPy alone."""
