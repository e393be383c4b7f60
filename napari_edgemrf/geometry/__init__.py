"""Space and time: the log-polar grid, planes in the patient, and filters along the frames."""
