"""Each has a `name`, `install(trial, settings)`, which gives the way to submit work, and `start(trial)`."""
