"""Sales as a trend, influencers, cycles and a fluctuation, which add up."""
