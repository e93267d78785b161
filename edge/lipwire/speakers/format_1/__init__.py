"""Voices that model format 1 stored, with the features and the network that they need."""
