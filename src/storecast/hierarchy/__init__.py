"""Totals over series and over time, and making the forecasts of every level agree."""
