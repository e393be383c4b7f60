"""Comparing contours with a reference, and searching for the θ that brings them closest."""
