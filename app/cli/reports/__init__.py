"""Answers as text and pictures for people."""
