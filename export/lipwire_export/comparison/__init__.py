"""The trainers, cross-validated against each other on the same data from the same start."""
