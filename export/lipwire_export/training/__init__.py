"""From recordings to a calibrated model."""
