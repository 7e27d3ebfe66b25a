"""The registry's database, and the copy of it in memory from which checks are served."""
