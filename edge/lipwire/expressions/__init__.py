"""Facial expressions: mesh points in, one event for each gesture out."""
