"""Layer 6: from many conditions to the few that mean the same, each with its witness."""
