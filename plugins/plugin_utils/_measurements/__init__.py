"""From captures to typed values. What cannot be had raises Missing, and is never zero."""
