"""People check results: the queue, its deadlines, adjudication and the editor."""
