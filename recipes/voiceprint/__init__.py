"""The bundled voiceprint network and its cohort. docs/speakers.md gives the commands."""
