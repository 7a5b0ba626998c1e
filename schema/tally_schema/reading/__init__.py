"""Reads YAML and JSON as kubectl does, within stated limits, and remembers the line of every value."""

from tally_schema.reading.documents import Document, read_bytes, read_file, read_value
from tally_schema.reading.errors import NotAnObject, Unreadable

__all__ = ["Document", "NotAnObject", "Unreadable", "read_bytes", "read_file", "read_value"]
