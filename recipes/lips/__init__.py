"""The pretrained lip front end and the synchrony check."""
