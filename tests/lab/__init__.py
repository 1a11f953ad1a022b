"""Real, throw-away SSH hosts on this machine. Needs root, mmdebstrap, iproute2 and an SSH client."""

from .host import USER, Host
from .lab import Lab

__all__ = ["USER", "Host", "Lab"]
