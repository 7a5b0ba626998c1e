"""Sprig's functions, called as `sprig.name(...)`. The value worked on usually comes last."""

from tally_controller.lang.expr.sprig import (
    arithmetic,
    casing,
    chance,
    containers,
    dates,
    encodings,
    paths,
    patterns,
    text,
    types,
)

FUNCTIONS = {
    name: function
    for module in (arithmetic, casing, chance, containers, dates, encodings, paths, patterns, text, types)
    for name, function in module.FUNCTIONS.items()
}

# In a Go template `mustX` returns an error where `x` panics. An expression fails on either.
_ALSO_AS_MUST = (
    *("append", "push", "prepend", "first", "rest", "last", "initial", "reverse", "uniq", "without", "has"),
    *("slice", "chunk", "compact", "merge", "mergeOverwrite", "deepCopy", "toRawJson"),
    *("regexFind", "regexFindAll", "regexReplaceAll", "regexReplaceAllLiteral", "regexSplit"),
)
FUNCTIONS |= {f"must{name[0].upper()}{name[1:]}": FUNCTIONS[name] for name in _ALSO_AS_MUST}

_CRYPTOGRAPHY = (
    *("bcrypt", "htpasswd", "derivePassword", "encryptAES", "decryptAES", "genPrivateKey", "buildCustomCert"),
    *("genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey"),
    *("genSignedCert", "genSignedCertWithKey"),
)
LEFT_OUT = {
    **dict.fromkeys(
        _CRYPTOGRAPHY, "its secrets would be stored in the workflow's history; make them in a step"
    ),
    **dict.fromkeys(("env", "expandenv"), "expressions cannot read the controller's environment"),
    **dict.fromkeys(("semver", "semverCompare", "urlParse", "urlJoin"), "use a regular expression or a step"),
    "getHostByName": "expressions cannot use the network; look the name up in a step",
}
