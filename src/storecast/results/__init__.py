"""What users hold after a verb: results that turn into tables."""
