"""What may be wrong with the columns that a model is given. Each module holds one check."""
