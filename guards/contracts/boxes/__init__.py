"""Search over boxes of requests, by interval arithmetic. It needs no solver, so a server can afford it."""
