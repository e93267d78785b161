"""Gathering what a model learns from: recording takes, and reviewing what the daemon heard."""
