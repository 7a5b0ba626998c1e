"""Sprig's random values. They follow from the run's seed, so they are no good as secrets."""

from base64 import b64encode
from string import ascii_letters, digits, punctuation

from tally_controller.lang.errors import Fault
from tally_controller.lang.expr.function import Function
from tally_controller.lang.expr.run import Run


def _drawn_from(alphabet: str) -> Function:
    def draw(run: Run, count: int) -> str:
        run.budget.make_list(count)
        return "".join(alphabet[run.random_below(len(alphabet))] for _ in range(count))

    return Function("run int", draw)


def _bytes(run: Run, count: int) -> str:
    if count < 0:
        raise Fault(f"the count cannot be {count}")
    run.budget.make_list(count)
    return b64encode(bytes(run.random_below(256) for _ in range(count))).decode()


def _integer(run: Run, lowest: int, end: int) -> int:
    if end <= lowest:
        raise Fault(f"the end, {end}, must be above the start, {lowest}")
    return lowest + run.random_below(end - lowest)


def _uuid(run: Run) -> str:
    free, variant = f"{run.random_below(16**30):030x}", "89ab"[run.random_below(4)]
    return f"{free[:8]}-{free[8:12]}-4{free[12:15]}-{variant}{free[15:18]}-{free[18:]}"


FUNCTIONS = {
    "randAlpha": _drawn_from(ascii_letters),
    "randAlphaNum": _drawn_from(ascii_letters + digits),
    "randNumeric": _drawn_from(digits),
    "randAscii": _drawn_from(ascii_letters + digits + punctuation + " "),
    "randBytes": Function("run int", _bytes),
    "randInt": Function("run int int", _integer),
    "uuidv4": Function("run", _uuid),
    "shuffle": Function(
        "run string", lambda run, text: "".join(sorted(text, key=lambda _: run.random_below(2**64)))
    ),
}
