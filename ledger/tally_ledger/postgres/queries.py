"""Named statements from the `.sql` files beside this module."""

import re
from importlib.resources import files


def statements(name: str) -> dict[str, str]:
    """Split a file at its `-- name: x` lines."""
    text = files(__package__).joinpath("sql", f"{name}.sql").read_text()
    _, *parts = re.split(r"^-- name: (\w+)$", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))
