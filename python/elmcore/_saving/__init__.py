"""What must know every estimator."""
