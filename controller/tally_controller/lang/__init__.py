"""The small languages inside a manifest. Pure: no I/O, clock or randomness."""
