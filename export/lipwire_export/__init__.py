"""Training, evaluation and export: all that runs off the board."""
