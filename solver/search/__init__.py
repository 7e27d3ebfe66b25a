"""Layer 5: finding a point or proving that there is none, with z3 as the last resort."""
