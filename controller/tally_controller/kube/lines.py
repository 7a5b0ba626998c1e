"""Streams of bytes, cut into lines."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

_LONGEST_LINE = 1 << 20


async def split_lines(
    chunks: AsyncGenerator[bytes, None], longest: int = _LONGEST_LINE
) -> AsyncGenerator[bytes, None]:
    """Output with no line breaks is given in pieces of about the `longest` size."""
    rest = b""
    async with aclosing(chunks):
        async for chunk in chunks:
            *lines, rest = (rest + chunk).split(b"\n")
            if len(rest) > longest:
                lines, rest = [*lines, rest], b""
            for line in lines:
                yield line
    if rest:
        yield rest
