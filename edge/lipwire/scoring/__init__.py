"""Feature vectors in, state scores out."""
