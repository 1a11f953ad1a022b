"""What to run next, as a pure function of the evidence so far. A stage has one module here, with a `plan`."""
