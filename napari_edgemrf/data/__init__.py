"""The values that everything else passes around, and their checks."""
