"""SMT-LIB 2 scripts over integers and exact reals."""
