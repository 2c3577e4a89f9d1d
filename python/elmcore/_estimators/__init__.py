"""The scikit-learn protocol, and a module for each model."""
