"""Sprig's changes of case."""

import re
import unicodedata

from tally_controller.lang.expr.function import Function
from tally_controller.lang.expr.sprig.text import WORD
from tally_controller.lang.go.strings import SPACES, lower, upper

_TITLE_WORD = re.compile(rf"(?:\w|[^\x00-\x7f{SPACES}])+")
_CONNECTED_WORD = re.compile(rf"([-_{SPACES}]*)([^-_{SPACES}]*)")

# These patterns read a text's shape: one letter for the class of each character, as `_class` gives it.
# A run of capitals gives up its last to lower-case letters that follow, as in HTTP|Server.
_LETTERS = r"(?:Ul+|U+(?=Ul)|U+|l+|o+)"
# A number starts a word if lower-case letters follow it, as in http|2xx, and otherwise ends one.
_PART = re.compile(rf"(?P<connector>[ _]+)|(?P<mark>\.[._]*)|9[9l]*|{_LETTERS}(?:9++(?!l))?")


def _class(character: str) -> str:
    if character in "-_":
        return "_"
    if character in SPACES:
        return " "
    category = unicodedata.category(character)
    if category[0] == "L" and not "\u3400" <= character <= "\u9fcc":
        return "U" if category == "Lu" else "l"
    return {"N": "9", "P": "."}.get(category[0], "o")


def _separated(text: str, separator: str) -> str:
    pieces, after_word = [], False
    for part in _PART.finditer("".join(map(_class, text))):
        piece, is_word = text[part.start() : part.end()], part.lastgroup is None
        if part.lastgroup == "connector":
            piece = separator * len(piece)
        pieces.append(separator + lower(piece) if is_word and after_word else lower(piece))
        after_word = is_word
    return "".join(pieces)


def _pascal(text: str) -> str:
    """One connector between two words is dropped, and the capitals that open a word become one."""
    pieces = []
    for match in _CONNECTED_WORD.finditer(text):
        connectors, word = match.groups()
        capitals = next((index for index, letter in enumerate(word) if not letter.isupper()), len(word))
        pieces.append(connectors[:-1] if word and match.start() > 0 else connectors)
        pieces.append(upper(word[:1]) + lower(word[1:capitals]) + word[max(capitals, 1) :])
    return "".join(pieces)


def _swap(text: str) -> str:
    return "".join(upper(letter) if letter.islower() else lower(letter) for letter in text)


def _title(text: str) -> str:
    return _TITLE_WORD.sub(lambda word: upper(word[0][0]) + word[0][1:], text)


def _untitle(text: str) -> str:
    return WORD.sub(lambda word: lower(word[0][0]) + word[0][1:], text)


FUNCTIONS = {
    "upper": Function("string", upper),
    "lower": Function("string", lower),
    "title": Function("string", _title, slow=True),
    "untitle": Function("string", _untitle, slow=True),
    "swapcase": Function("string", _swap, slow=True),
    "snakecase": Function("string", lambda text: _separated(text, "_"), slow=True),
    "kebabcase": Function("string", lambda text: _separated(text, "-"), slow=True),
    "camelcase": Function("string", _pascal, slow=True),
}
