"""What `torch.export` makes: programs in memory, and .pt2 archives."""
