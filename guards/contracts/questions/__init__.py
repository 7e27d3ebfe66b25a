"""What can be asked of a contract beyond one verdict: nearest, samples, solve, diff, compose and maps."""
