"""Explores mixed histories of a small fleet, and judges the collection from outside."""
