"""A contract as JSON: its schema, its reader and its writer."""
