"""Recurrent networks: one for all series, which forecasts a period at a time from what it has just drawn."""
