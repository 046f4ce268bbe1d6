import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli import launch_options as real
from simlayer.cli.options import AllowHosts, AsJson, FaultsOption, Force, Host, Redact, RedactEnv
from simlayer.cli.output import print_json
from simlayer.core.errors import InputError

log = logging.getLogger(__name__)


def record(
    output: real.EpisodesOutput,
    command: real.Command = None,
    url: real.Url = None,
    headers: real.Headers = None,
    domain: real.Domain = None,
    directory: real.Directory = None,
    state: real.State = None,
    device: real.Device = None,
    no_sandbox: real.NoSandbox = False,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Print this client config with each of its servers recorded.")
    ] = None,
    write: Annotated[Path | None, typer.Option(metavar="FILE", help="With --config: save the new config here.")] = None,
    task: Annotated[str | None, typer.Option(metavar="TEXT", help="What the agent was asked to do.")] = None,
    episode: real.EpisodeId = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="Recorders of one group share an episode for each run.")
    ] = None,
    server: real.ServerName = None,
    port: real.Port = None,
    host: Host = "127.0.0.1",
    allow_hosts: AllowHosts = None,
    redact: Redact = None,
    redact_env: RedactEnv = None,
    no_redact: real.NoRedact = False,
    faults: FaultsOption = None,
    seed: Annotated[int, typer.Option(help="With --faults: decides where those with a rate fall.")] = 0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Stand between an MCP client and a real server or environment, and record the calls."""
    kind, disturbing = real.domain_named(domain), None
    if faults is not None:
        from simlayer.runtime.fault_wrapper import real_faults

        disturbing = real_faults(faults, seed, kind)
    if config is None and (write is not None or force):
        raise InputError("--write and --force go with --config; a recording is only ever appended to")
    if launch := real.launch_of(kind, command, url, directory, state, device, no_sandbox, seed):
        from simlayer.serve.real import RecordOptions, serve_real

        real.refuse_server_options(kind, header=headers, config=config, group=group, server=server)
        capture = RecordOptions(output, redact or (), redact_env or (), not no_redact, episode, task)
        return serve_real(kind, launch, capture, real.listen_of(port, host, allow_hosts), faults=disturbing)
    if config is not None:
        from simlayer.domains.mcp.client_config import wrap_config

        if command or url or headers or server or group or domain or port is not None:
            raise InputError("--config names the servers itself; leave out the command and the options for one server")
        options = [f"--redact={p}" for p in redact or ()] + [f"--redact-env={name}" for name in redact_env or ()]
        options += ["--no-redact"] * no_redact + [f"--task={task}"] * (task is not None)
        if disturbing is not None:
            options += [f"--faults={disturbing.choice.file or faults}", f"--seed={seed}"]
        wrapped = wrap_config(config, output, episode=episode, options=options)
        for name, reason in wrapped.unrecorded:
            log.warning("the server %r is left unrecorded: %s", name, reason)
        if write is None:
            sys.stdout.buffer.write(wrapped.text.encode())
            return None
        wrapped.write(write, force=force)
        left = [name for name, _ in wrapped.unrecorded]
        if as_json:
            print_json(
                {"config": str(write), "episodes": str(output), "recorded": wrapped.recorded, "unrecorded": left}
            )
        else:
            share = f"{len(wrapped.recorded)} of {len(wrapped.recorded) + len(left)}"
            print(f"Wrote {write}. Give it to your client, and {share} server(s) are recorded in {output}.")
        return None
    from simlayer.domains.mcp.proxy import run_proxy
    from simlayer.domains.mcp.upstream import Upstream

    return run_proxy(
        Upstream.from_options(command, url, headers),
        output,
        domain=kind,
        episode=episode,
        group=group,
        server=server,
        task=task,
        host=host,
        port=port,
        allowed_hosts=allow_hosts or (),
        redact=redact or (),
        redact_env=redact_env or (),
        detect=not no_redact,
        faults=disturbing if disturbing and disturbing.entries else None,
    )


def register(app: typer.Typer) -> None:
    app.command()(record)
