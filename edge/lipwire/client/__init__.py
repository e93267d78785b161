"""Receiving a daemon's events. It loads no numerical library."""
