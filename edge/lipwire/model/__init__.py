"""What a model holds, and the file that carries it."""
