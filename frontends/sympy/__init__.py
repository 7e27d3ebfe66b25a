"""SymPy expressions, to terms and back. SymPy is imported on first use."""
