"""Who is in which group, from known groups, probabilities, names and places."""
