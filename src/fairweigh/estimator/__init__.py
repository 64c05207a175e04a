"""`FairClassifier`: its fit, its embedding, and opening a saved one."""
