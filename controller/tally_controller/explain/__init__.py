"""Puts a workflow's state and log into words. Pure: the time is an argument.

Users' text passes through unchanged, so whoever shows it must make it harmless first.
"""
