"""Writes a sandbox's plan, keys and configuration. Nothing runs yet."""

import secrets
import shutil
import signal
import sys

import msgspec

from tally_controller.sandbox import controller_settings, object_store
from tally_controller.sandbox.control_plane import control_plane
from tally_controller.sandbox.credentials import write_credentials
from tally_controller.sandbox.machine import Tools
from tally_controller.sandbox.plan import Layout, Plan, Ports, Process, free_ports
from tally_controller.sandbox.postgres import Database
from tally_controller.sandbox.real_node import real_node

TALLY = (sys.executable, "-m", "tally_controller")


def write_plan(
    layout: Layout, tools: Tools, *, online: bool, audit: bool, server: bool
) -> tuple[Plan, Database]:
    node = tools.real_node
    ports = Ports(*free_ports(len(Ports.__struct_fields__)))
    database = Database(tools.postgres, ports.postgres)
    plan = Plan(
        node="real" if node else "simulated",
        online=online,
        ports=ports,
        token=secrets.token_hex(24),
        database_url=database.url,
        database_folder=str(database.folder),
        cgroup=f"tallyflow-{secrets.token_hex(6)}",
        busybox=node.system.busybox if node else None,
        ctr=shutil.which("ctr", path=node.system.search_path) if node else None,
    )
    plan.processes.update(
        control_plane(tools.control_plane, layout, plan, audit=audit),
        postgres=database.process(),
        controller=Process(
            argv=[*TALLY, "controller"],
            env=controller_settings.environment(layout, plan),
            on_host=True,
            inherits=True,
            stop_signal=signal.SIGTERM,
        ),
    )
    plan.processes[object_store.COMPONENT] = _our_program("object_store", layout)
    plan.processes["provisioner"] = _our_program("provisioner", layout)
    if server:
        # Inside the node's network, where the object store has the address that artifacts are recorded with.
        plan.processes["server"] = Process(
            argv=[*TALLY, "server", f"--port={ports.server}", "--secure=false"],
            env=controller_settings.environment(layout, plan) | {"TALLY_ARTIFACT_HOST": ""},
            inherits=True,
        )
    if node:
        plan.processes.update(real_node(node.prefix, node.system, layout, plan))
    else:
        plan.processes["simulated-node"] = _our_program("simulated_node", layout)
    for program in (tools.kubectl, *(tools.postgres / name for name in ("psql", "pg_dump", "pg_restore"))):
        (layout.bin / program.name).symlink_to(program)
    write_credentials(layout, plan)
    controller_settings.write_settings(layout, plan)
    draft = layout.private / layout.plan.name
    draft.touch(mode=0o600)
    draft.write_bytes(msgspec.json.encode(plan))
    draft.replace(layout.plan)
    return plan, database


def _our_program(module: str, layout: Layout) -> Process:
    argv = [sys.executable, "-Pm", f"tally_controller.sandbox.{module}", str(layout.directory)]
    return Process(argv=argv, on_host=True, inherits=True)
