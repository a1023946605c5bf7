"""Files and data frames in, result tables out."""
