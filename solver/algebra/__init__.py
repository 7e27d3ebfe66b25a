"""Layer 2: the normal form. Polynomials, sets of integers, and formulas over them."""
