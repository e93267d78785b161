"""The bridge from a daemon's events to an MQTT broker."""
