"""Fitting the scorecard that narrows the gaps between groups."""
