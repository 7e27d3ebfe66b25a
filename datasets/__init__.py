"""Example traces and models of our own making."""
