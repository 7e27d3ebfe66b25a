"""Layer 4: rules that simplify under the facts, and the ways into and out of the normal form."""
