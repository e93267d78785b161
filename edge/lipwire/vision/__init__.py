"""Pictures in, a tracked face and a steady mouth crop out."""
