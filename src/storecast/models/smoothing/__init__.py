"""Simple, double and triple exponential smoothing."""
