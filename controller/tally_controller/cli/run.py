"""`tally run` and `tally submit`."""

from __future__ import annotations

import signal
import sys
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from tally_controller.cli.flags import FILE, OUTPUT, Parameters, Repeated, Switch
from tally_controller.cli.session import HERE, Session, Target
from tally_controller.pairs import pairs
from tally_schema.errors import BadInput

if TYPE_CHECKING:
    from tally_controller.cli.submission import Submission
    from tally_controller.cli.venues import Venue
    from tally_controller.operations import SubmitOptions

Output = Annotated[Literal["name", "json", "yaml"] | None, OUTPUT]
Wait = Annotated[Switch, Parameter(name=["--wait", "-w"])]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Edits:
    """Changes to the manifest.

    Parameters
    ----------
    parameter
        NAME=VALUE for one of the workflow's parameters. May be repeated.
    name
        The workflow's name, in place of the manifest's.
    generate_name
        The prefix of a generated name.
    entrypoint
        The template to start at.
    labels
        KEY=VALUE labels to add, separated by commas.
    serviceaccount
        The service account of its pods.
    priority
        Its place in queues for admission and locks. Higher goes first.
    instanceid
        The instance id of the controller that is to run it.
    """

    parameter: Parameters = ()
    name: str | None = None
    generate_name: str | None = None
    entrypoint: str | None = None
    labels: Annotated[Repeated, Parameter(name=["--labels", "-l"])] = ()
    serviceaccount: str | None = None
    priority: int | None = None
    instanceid: str | None = None

    def options(self) -> SubmitOptions:
        from tally_controller.engine.names import INSTANCE
        from tally_controller.operations import SubmitOptions

        if self.name is not None and self.generate_name is not None:
            raise BadInput("Give --name or --generate-name, not both.")
        labels = pairs("--labels", (each for given in self.labels for each in given.split(",")))
        return SubmitOptions(
            parameters=pairs("--parameter", self.parameter),
            labels=labels | ({INSTANCE: self.instanceid} if self.instanceid else {}),
            name=self.name,
            generate_name=self.generate_name,
            entrypoint=self.entrypoint,
            service_account=self.serviceaccount,
            priority=self.priority,
        )


UNEDITED = Edits()


def run(
    file: Annotated[str, FILE],
    /,
    *,
    edits: Edits = UNEDITED,
    output: Output = None,
    node: Literal["real", "simulated"] | None = None,
    online: Switch = False,
    target: Target = HERE,
) -> int:
    """Submit a workflow, show its progress and wait. Exit 0 if it succeeds, 1 if not, 2 for bad input.

    With no TALLY_DATABASE_URL or TALLY_SERVER it runs in a throwaway sandbox or, given --context, on that
    cluster with a temporary controller.

    Parameters
    ----------
    file
        A Workflow, with any templates that it uses, or - for standard input.
    output
        Print the finished workflow in this form, and the progress on standard error.
    node
        The throwaway sandbox's node. A real one needs root. On a simulated one nothing really runs.
    online
        Let the throwaway sandbox pull images.
    """
    import asyncio

    from tally_controller.cli import venues
    from tally_controller.cli.submission import Submission

    submission = asyncio.run(Submission.read((file,), edits.options(), target))
    if len(submission.workflows) > 1:
        raise BadInput(
            f"{file} holds {len(submission.workflows)} Workflows: use `tally submit --wait` for several."
        )
    target = replace(target, namespace=submission.namespace(target.namespace))
    # So that the terminal is put back, and all is gone by the time that we are.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with venues.choose(target, node, online) as venue:
        return asyncio.run(_submit_and_wait(submission, venue, output, watch=True))


async def submit(
    *files: Annotated[str, FILE],
    source: Annotated[str | None, Parameter(name="--from")] = None,
    edits: Edits = UNEDITED,
    output: Output = None,
    wait: Wait = False,
    watch: Switch = False,
    dry_run: Switch = False,
    target: Target = HERE,
) -> int:
    """Create workflows in the cluster, after checking them as `tally lint` does.

    Parameters
    ----------
    files
        Workflows, with any templates that they use, or - for standard input.
    source
        In place of a file: workflowtemplate/NAME, clusterworkflowtemplate/NAME or cronwf/NAME.
    output
        Print each workflow in this form.
    wait
        Wait for the end, and exit 1 unless all succeed.
    watch
        Wait, and show the progress.
    dry_run
        Print what would be submitted, and create nothing.
    """
    from tally_controller.cli import venues
    from tally_controller.cli.submission import Submission
    from tally_controller.cli.terminal import show

    if bool(files) == (source is not None):
        raise BadInput("Give either files to submit, or --from workflowtemplate/NAME.")
    if dry_run and (wait or watch):
        raise BadInput("A --dry-run submits nothing to --wait for or --watch.")
    if source is None:
        submission = await Submission.read(files, edits.options(), target)
    else:
        submission = await Submission.of_source(source, edits.options(), target)
    target = replace(target, namespace=submission.namespace(target.namespace))
    if wait or watch:
        return await _submit_and_wait(submission, venues.configured(target), output, watch=watch)
    if dry_run:
        for body in submission.workflows if target.namespace else ():
            body["metadata"]["namespace"] = target.resolve_namespace()
        show_objects(submission.workflows, output or "yaml")
        return 0
    namespace = target.resolve_namespace()
    async with Session.open(target, ledger="if possible") as session:
        created = await submission.send(session)
    if output:
        show_objects(created, output)
    else:
        show(f"Submitted {body['metadata']['name']} in namespace {namespace}" for body in created)
    return 0


def show_objects(bodies: list[dict[str, object]], output: str) -> None:
    from tally_controller.cli.terminal import show, show_data
    from tally_controller.operations.submitting import name_of

    for place, body in enumerate(bodies):
        if output == "name":
            show([name_of(body)])
        else:
            show(["---"] if place and output == "yaml" else [])
            show_data(body, output)


async def _submit_and_wait(submission: Submission, venue: Venue, output: str | None, *, watch: bool) -> int:
    import asyncio

    from tally_controller.cli.attendance import Attendance
    from tally_controller.cli.submission import FIXTURES, TEMPLATES
    from tally_controller.cli.terminal import say

    if venue.temporary:
        submission.assign_to(venue.instance_id)
    async with Session.open(venue.target, venue.database_url) as session:
        cluster = await session.cluster()
        kinds = TEMPLATES | FIXTURES if venue.disposable else TEMPLATES
        sent = await submission.send(session, kinds)
        created = [body["metadata"] for body in sent]
        names = " ".join(each["name"] for each in created)
        say(f"Submitted {names}")
        attendance = Attendance(venue=venue, session=session, cluster=cluster, output=output, watch=watch)
        try:
            return max([await attendance.attend(each["name"], each["uid"]) for each in created])
        except asyncio.CancelledError:
            if not venue.temporary:
                say(f"It goes on without us. To end it: tally terminate -n {session.namespace} {names}")
            raise
