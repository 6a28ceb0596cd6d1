"""Sign-in, errors and the page frame that gateway and review share."""
