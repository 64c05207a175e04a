"""Audit any classifier's predictions."""
