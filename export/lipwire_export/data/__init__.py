"""Recordings, and the noisy copies made from them."""
