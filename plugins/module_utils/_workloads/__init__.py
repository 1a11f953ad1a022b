"""Programs that probes start as child processes, so that a hung GPU can be given a deadline."""
