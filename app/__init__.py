"""The command line, the HTTP service with its page and registry, and the gate. It does no reasoning."""
