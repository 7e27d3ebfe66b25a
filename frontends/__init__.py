"""One reader for each kind of source. Each yields a `Trace`."""
