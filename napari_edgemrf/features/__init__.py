"""Feature functions: log-polar images in, a cost for each label out."""
