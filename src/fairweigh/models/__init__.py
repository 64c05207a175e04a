"""Both estimators, what they share, `load`, and the reasons for a decision."""
