"""Training: the networks with torch, then θ by the paper's random search."""
