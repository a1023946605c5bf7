"""The pages for planners, rendered on the server."""

from storecast.server.pages import browse, data, download, overview, runs, series, signin, staffing, tokens

ROUTERS = [page.router for page in (overview, browse, series, staffing, data, download, runs, tokens, signin)]
