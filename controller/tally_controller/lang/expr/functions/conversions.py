"""Built-ins that change a value's type or its encoding."""

from base64 import b64encode

from tally_controller.lang import jsonpath
from tally_controller.lang.errors import Fault
from tally_controller.lang.expr.function import Function, describe
from tally_controller.lang.expr.run import Run
from tally_controller.lang.go import decoding, numbers, strings
from tally_controller.lang.gotext import scalar, to_json, type_name


def _type(value: object) -> str:
    if isinstance(value, list | bytes | dict):
        return "map" if isinstance(value, dict) else "array"
    name = type_name(value)
    return {"<nil>": "nil", "float64": "float"}.get(name, name.removeprefix("*"))


def _int(value: object) -> int:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return numbers.truncate(value)
    if isinstance(value, str) and (number := numbers.parse_int(value)) is not None:
        return number
    raise Fault(f"cannot make an integer of {describe(value)}")


def _float(value: object) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    if isinstance(value, str) and (number := numbers.parse_float(value)) is not None:
        return number
    raise Fault(f"cannot make a number of {describe(value)}")


def _jsonpath(run: Run, document: str, path: str) -> object:
    return jsonpath.query(path, decoding.from_json(document, run.budget), run.budget)


FUNCTIONS = {
    "type": Function("any", _type, shallow=True),
    "int": Function("any", _int),
    "float": Function("any", _float),
    "string": Function("any", scalar),
    "toJSON": Function("any", lambda value: to_json(value, indent="  ")),
    "fromJSON": Function("run string", lambda run, text: decoding.from_json(text, run.budget)),
    "toBase64": Function("string", lambda text: b64encode(strings.to_bytes(text)).decode()),
    "fromBase64": Function("string", decoding.from_base64),
    # Argo's own.
    "asInt": Function("any", _int),
    "asFloat": Function("any", _float),
    "toJson": Function("any", to_json),
    "jsonpath": Function("run string string", _jsonpath),
}
