"""Teaching facial expressions from a few clips of each."""
