"""Checks on the values of integer and Boolean inputs. Only `arrays` and `vectors` load NumPy."""
