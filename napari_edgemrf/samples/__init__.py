"""Studies to try things on: a generated heart, and a real one to download."""
