"""Pure functions behind the default method: the risk, stand-ins for groups, and the rule."""
