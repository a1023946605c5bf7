"""The HTTP API and the pages, over a workspace."""

from storecast.core.extras import require

require("server", "the service")
