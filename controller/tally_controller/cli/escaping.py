"""Makes a user's text harmless to print. It imports nothing, so that any verb can use it at once."""


def safe(text: str) -> str:
    """Spells out whatever a terminal would act on: escapes, line breaks, changes of direction."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
