"""The HTTP API."""

from storecast.server.api import forecasts, plans, runs, sales

ROUTERS = [each.router for each in (sales, forecasts, plans, runs)]
