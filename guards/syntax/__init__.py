"""Expressions as text, in Python's syntax: the one parser, which never evaluates, and the writer."""
