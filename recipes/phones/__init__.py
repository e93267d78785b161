"""The bundled English phone model: alignment, two encoders, their Gaussians, and the verifier."""
