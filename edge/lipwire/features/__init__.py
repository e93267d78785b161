"""Sound and mouth pictures in, feature vectors out."""
