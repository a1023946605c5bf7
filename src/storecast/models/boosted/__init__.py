"""One model for all series and all steps ahead: a regression, and then boosted trees, on a seasonal base."""
