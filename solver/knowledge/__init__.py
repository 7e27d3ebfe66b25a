"""Layer 3: what is known so far, and the bounds and signs that follow from it at once."""
