"""Counts, estimates and intervals. Nothing here knows of reports or privacy."""
