"""The routes of stored contracts."""
