"""The default: a calibrated ensemble of the core models."""
