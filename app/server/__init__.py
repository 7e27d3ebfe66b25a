"""What the service and the gate share: the runner, connections, bodies, responses, logs and metrics."""
