"""A judgement as people and programs read it. Nothing here knows a threshold."""
