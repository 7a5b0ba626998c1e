"""`tally server`."""

import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

Positive = Annotated[int, Parameter(validator=validators.Number(gt=0))]


def server(
    *,
    port: Annotated[int, Parameter(name=["--port", "-p"])] = 2746,
    address: str = "127.0.0.1",
    secure: Annotated[bool, Parameter(negative=())] = True,
    tls_dir: Path | None = None,
    context: str | None = None,
    wait: float = 0,
    artifact_host: Annotated[tuple[str, ...], Parameter(negative=(), env_var="TALLY_ARTIFACT_HOST")] = (),
    allow_forget: Annotated[bool, Parameter(negative=())] = False,
    max_body_bytes: Positive = 16 << 20,
    max_streams: Positive = 2000,
    max_streams_per_user: Positive = 500,
    access_seconds: Annotated[float, Parameter(validator=validators.Number(gte=0.1, lte=300))] = 10,
) -> None:
    """Serve Argo's REST API and the web page until SIGTERM. Callers present a Kubernetes token.

    Parameters
    ----------
    port
        The port to listen on.
    address
        The address to listen on. Empty means all.
    secure
        Use TLS. With --secure=false, tokens cross the network as they are.
    tls_dir
        A folder with tls.crt and tls.key. Without one, the certificate is self-signed.
    context
        The kubeconfig context that names the cluster. Its credentials are not used.
    wait
        Seconds to wait for a database that is not up, or not yet migrated.
    artifact_host
        A store to read artifacts from, besides the default repository's: HOST[:PORT], or NAMED=REACHED if
        the server reaches it at another address than pods do. Repeat it for more.
    allow_forget
        Let `argo archive delete` erase history. The database login must be one that may.
    max_body_bytes
        The largest request.
    max_streams
        How many watches, logs and downloads may be open at once.
    max_streams_per_user
        How many of them one user may have.
    access_seconds
        How long an answer about a token is believed.
    """
    import asyncio

    import uvloop

    from tally_controller.runtime.options import database_url, read_options
    from tally_controller.runtime.settings_file import follow_settings, read_settings
    from tally_controller.server import hosts, tls
    from tally_controller.server.keys import Limits, Policy
    from tally_controller.server.process import serve
    from tally_controller.telemetry.logs import configure_logs
    from tally_schema.errors import BadInput

    if tls_dir and not secure:
        raise BadInput("Both --tls-dir and --secure=false are given: keep one.")
    options, url = read_options(os.environ), database_url(os.environ)
    configure_logs(options.log_level, options.log_format)
    latest = {"settings": read_settings(options.settings_file)}
    limits = Limits(
        body_bytes=max_body_bytes,
        streams=max_streams,
        streams_per_user=max_streams_per_user,
        access_seconds=access_seconds,
    )

    async def run() -> None:
        reloading = options.settings_file and asyncio.create_task(
            follow_settings(
                options.settings_file, latest["settings"], lambda new: latest.update(settings=new)
            )
        )
        try:
            await serve(
                address=address,
                port=port,
                tls=None if not secure else tls.from_folder(tls_dir) if tls_dir else tls.self_signed(),
                database_url=url,
                wait_seconds=wait,
                context=context,
                settings=lambda: latest["settings"],
                namespace=options.namespace,
                limits=limits,
                policy=Policy(forgetting=allow_forget, artifact_hosts=hosts.read_rules(artifact_host)),
            )
        finally:
            if reloading:
                reloading.cancel()

    uvloop.run(run())
