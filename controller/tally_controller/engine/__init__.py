"""Decides what happens next. Pure: time and outside facts are arguments."""
