"""Whole jobs, as the commands run them. They use the public interface."""
