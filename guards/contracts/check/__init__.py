"""The verdict on one request: reading it, the compiled check, and the words of a refusal."""
