"""The contract: a file typed by hand, read into a model."""
