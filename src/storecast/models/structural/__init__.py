"""Bayesian structural time series, by closed-form variational inference."""
