"""The `gpuqual` command. Each subcommand is a module with `configure(parser)` and `execute(arguments)`."""
