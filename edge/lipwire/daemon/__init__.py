"""The process that listens: devices in, events out, and requests obeyed."""
