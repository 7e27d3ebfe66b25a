"""The trusted part: replays a record in exact arithmetic. It imports nothing of the solver but the terms."""
