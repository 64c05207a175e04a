"""What may be wrong with a model's inputs. Each module holds one check, which gives `Finding`s.

A check may guess, so it fails safe: the user is told of every column that it leaves out, and `keep`
overrules it. `screening` runs those that every fit needs.
"""
