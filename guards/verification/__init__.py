"""Rechecks a result against its trace, sharing no rule with the solver."""
