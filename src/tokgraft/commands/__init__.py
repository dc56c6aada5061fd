"""Subcommands. Each has `configure(parser)` and `run(options)`, and imports heavy libraries only inside `run`."""
