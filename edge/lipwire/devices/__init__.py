"""Microphones, cameras and media files."""
