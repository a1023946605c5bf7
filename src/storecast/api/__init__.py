"""The verbs that every interface calls."""
