"""What each GPU model should be and do."""
