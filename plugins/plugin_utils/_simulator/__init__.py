"""A seeded model of a fleet, behind a stand-in for the Machine. The real playbooks, modules and parsers run on it.

It is no evidence that a probe works on hardware. It keeps its own figures, so that it does not merely agree with
the GPU data file, and imports little, because it starts once for every task on every host.
"""
