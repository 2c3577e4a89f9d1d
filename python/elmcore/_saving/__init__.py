"""Saving, loading and lowering, which need to know every estimator class."""
