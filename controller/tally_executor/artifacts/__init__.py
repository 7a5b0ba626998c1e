"""Moves artifacts between a pod and a store. `python3 -m tally_executor.artifacts` is what a pod runs."""
