"""One module for each command, under its name, with its `command`. It is imported only when that runs."""
