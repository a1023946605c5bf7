"""Rolling backtests and their metrics."""
