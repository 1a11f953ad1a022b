"""Stand-in tools, workloads and files, each beside the faults that it can show. Every module here is found."""
