"""`tally recover`."""

import sys

from tally_controller.cli.escaping import safe
from tally_controller.cli.flags import AllNamespaces, Switch
from tally_controller.cli.session import HERE, Session, Target
from tally_schema.errors import TallyError

_ANSWER_SECONDS = 30


def recover(
    *names: str,
    target: Target = HERE,
    all_namespaces: AllNamespaces = False,
    yes: Switch = False,
    rerun_interrupted: Switch = False,
) -> None:
    """Recreate the unfinished Workflow objects that etcd has lost, and carry on from the last recorded step.

    Without --yes it only shows what it would do. A controller must be running.

    Parameters
    ----------
    names
        Only these workflows.
    all_namespaces
        Cover all namespaces.
    yes
        Do it.
    rerun_interrupted
        Run again the steps whose pods are missing with no result on record, which may have done all or part
        of their work. Otherwise they end in Error, and `retryStrategy` decides.
    """
    import asyncio

    sys.exit(asyncio.run(_recover(names, target, all_namespaces, yes, rerun_interrupted)))


async def _recover(names: tuple[str, ...], target: Target, everywhere: bool, act: bool, rerun: bool) -> int:
    import asyncio

    from tally_controller.kube.api import WORKFLOWS
    from tally_controller.runtime.restoring import loss_of, recreate
    from tally_ledger.postgres import mailbox
    from tally_ledger.postgres.store import PostgresStore
    from tally_ledger.shards import SHARDS
    from tally_ledger.store import Unloaded

    found = failed = 0
    async with Session.direct(target) as session, target.cluster() as cluster:
        for state in await PostgresStore(session.database).load_live(range(SHARDS)):
            if isinstance(state, Unloaded):
                failed += 1
                print(safe(str(state.damage)), file=sys.stderr)
                continue
            workflow = state.workflow
            chosen = (everywhere or workflow.namespace == session.namespace) and workflow.name in (
                names or [workflow.name]
            )
            if not chosen or (loss := await loss_of(cluster, state)) is None:
                continue
            found += 1
            print(f"{workflow.namespace}/{workflow.name}: object missing; {state.progress} steps done")
            for node in loss.interrupted:
                fate = "runs again" if rerun else "ends in Error"
                print(f"  {safe(node.plan.name)}: its pod is missing with no result, so it {fate}")
            if not act:
                continue
            try:
                command = await recreate(cluster, loss, rerun=rerun)
                posted = await mailbox.post(session.database, workflow, command, key=f"recover/{command.uid}")
                refusal = await asyncio.wait_for(mailbox.answer(session.database, posted), _ANSWER_SECONDS)
                if refusal:
                    await cluster.delete(WORKFLOWS, workflow.namespace, workflow.name, command.uid)
            except TimeoutError:
                refusal = "no controller has answered; it will be recovered when one runs"
            except TallyError as error:
                refusal = str(error)
            failed += bool(refusal)
            print(f"  not recovered: {safe(refusal)}" if refusal else "  recovered")
    if not found:
        print("No unfinished workflow is missing its object.")
    elif not act:
        print("Nothing was changed. Add --yes to recreate these objects.")
    return int(failed > 0)
