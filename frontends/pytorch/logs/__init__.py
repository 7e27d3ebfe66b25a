"""What PyTorch prints: the output of TORCH_LOGS, and its errors."""
