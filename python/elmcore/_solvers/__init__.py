"""What ``elmcore.solvers`` offers. Needs NumPy alone."""
