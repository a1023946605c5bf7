"""Finding outliers and disruptions in the history, and filling what they and any gaps leave."""
