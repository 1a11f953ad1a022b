"""Decide, from what a host has, what each role installs there. All of it is pure; the roles do the work."""
