"""Measurements held against targets. A check is one decorated function; the registry finds every module here."""
