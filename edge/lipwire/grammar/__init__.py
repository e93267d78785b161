"""What may be said: commands.toml and the word graph that it compiles to."""
