"""Loads workflows that finished under Argo into the history, as ordinary events."""
