"""Put software under the prefix, with no need of root. These are not probes: they use the system directly."""
