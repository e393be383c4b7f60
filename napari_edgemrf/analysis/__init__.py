"""Numbers and verdicts, as functions of the contours."""
