"""Find out, through the door, what a host already has."""
