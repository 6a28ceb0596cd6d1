"""Pure functions: matching, scores, agreement, routing rules and estimates."""
