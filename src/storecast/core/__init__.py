"""The types that every other part shares: calendars, panels, forecasts, notes and errors."""
