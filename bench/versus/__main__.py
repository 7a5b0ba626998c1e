"""Measures Tallyflow against Argo, or without Argo's binaries against the bare API server. Needs root."""

import argparse
import os
import sys
from pathlib import Path

from bench.versus import results, session, table
from bench.versus.contenders.argo import settings_of_argo
from bench.versus.contenders.bare import Bare
from bench.versus.contenders.tallyflow import Tallyflow
from bench.versus.network import close_network
from bench.versus.plot import plot
from bench.versus.row import IN_LEDGER, OURS
from bench.versus.rows import ROWS
from tally_controller.sandbox import machine
from tally_controller.sandbox.tools import quiet


def program(text):
    if not (Path(text).is_file() and os.access(text, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{text} is not a program")
    return Path(text).resolve()


def positive(kind):
    def number(text):
        if not 0 < kind(text) < float("inf"):
            raise argparse.ArgumentTypeError(f"{text} is not above 0")
        return kind(text)

    return number


def read_arguments():
    parser = argparse.ArgumentParser(prog="python -m bench.versus", description=__doc__)
    add = parser.add_argument
    add("--controller", type=program, metavar="PATH", help="Argo's workflow-controller")
    add("--executor", type=program, metavar="PATH", help="Argo's argoexec")
    add("--rows", nargs="*", choices=ROWS, default=list(ROWS), help="with none, it only renders the results")
    add("--contenders", nargs="+", metavar="NAME", help="only these, in this order")
    add("--scale", type=positive(float), default=1.0, help="multiplies the numbers of workflows and pods")
    add("--runs", type=positive(int), default=3)
    add("--limit", type=positive(float), default=3600, metavar="SECONDS", help="for one contender's turn")
    add("--defaults-limit", type=positive(float), default=600, metavar="SECONDS", help="for argo-defaults")
    add("--results", type=Path, default=Path("dist/versus.json"), help="added to; the plot goes beside it")
    given = parser.parse_args()
    if bool(given.controller) != bool(given.executor):
        parser.error("give both --controller and --executor, or neither")
    contenders = [Tallyflow(OURS), Tallyflow(IN_LEDGER, ledger_spec_bytes=10_000), Bare()]
    contenders += settings_of_argo(given.controller, given.executor) if given.controller else []
    by_name = {contender.name: contender for contender in contenders}
    if unknown := set(given.contenders or ()) - by_name.keys():
        parser.error(f"there is no contender {min(unknown)}: choose from {', '.join(by_name)}")
    return given, [by_name[name] for name in given.contenders or by_name]


def main():
    given, contenders = read_arguments()
    rows = [ROWS[name] for name in given.rows]
    given.results.parent.mkdir(parents=True, exist_ok=True)
    if rows:
        for node in {row.node or "simulated" for row in rows}:
            machine.install_tools(node, quiet)  # While there is still a network.
        close_network()
    for row in rows:
        entered = [contender for contender in contenders if contender.name in row.contenders]
        limits = {"limit": given.limit, "defaults_limit": given.defaults_limit}
        for measurement in session.measure(row, entered, given.scale, given.runs, **limits):
            print(row.name, measurement.samples[-1], file=sys.stderr, flush=True)
            results.record(given.results, measurement)
    measurements = results.load(given.results)
    given.results.with_suffix(".svg").write_text(plot(measurements))
    print(table.summary(measurements), table.details(measurements), sep="\n")


main()
