"""One module for each kind of run. `kenpin.tasks.runs` says what it must offer."""
