"""Stored sales, runs, issued forecasts, alerts and overrides."""

from storecast.core.extras import require

require("workspace", "a workspace")
