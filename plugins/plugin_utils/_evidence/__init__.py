"""The run folder: what was asked, and what each host answered."""
