"""What the pass knows as it goes: symbolic tensors, the path's requirements, and arithmetic on both."""
