"""Getting a board ready: checking its devices, and installing the services."""
