"""Finds records for the checker. Nothing here is trusted: a mistake can only lose a proof."""
