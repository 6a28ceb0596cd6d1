"""The kinds of run that the training worker does."""
