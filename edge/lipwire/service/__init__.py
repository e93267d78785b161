"""How a running daemon is reached, as both ends know it: its endpoints, keys and control requests."""
