"""The fabric stage on one host: its part of a schedule that the controller drew up for all of them."""
