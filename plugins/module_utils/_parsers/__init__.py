"""Pure functions from one tool's output to values. They run on hosts and on the controller alike."""
