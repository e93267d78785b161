"""The command line. Numerical libraries are imported inside commands, so that --help stays quick."""
