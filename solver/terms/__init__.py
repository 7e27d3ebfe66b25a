"""Layer 1: the expressions that readers build and guards are made of, and what they mean."""
