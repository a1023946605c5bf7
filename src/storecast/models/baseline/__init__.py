"""What the calendar and the influencers do to each series, as factors, for the models that follow only a level."""
