import logging
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.commands import app
from simlayer.cli.launch_options import RealOptions, RecordingOptions, refuse_server_options
from simlayer.cli.option_groups import with_option_groups
from simlayer.cli.options import AsJson, FaultsOption, Force, option
from simlayer.cli.output import print_json
from simlayer.core.errors import InputError
from simlayer.core.phrasing import counted

log = logging.getLogger(__name__)


@app.command()
@with_option_groups
def record(
    *,
    real: RealOptions,
    recording: RecordingOptions,
    config: Annotated[
        Path | None, option("FILE", "Print this client config with each of its servers recorded.")
    ] = None,
    write: Annotated[Path | None, option("FILE", "With --config: save the new config here.")] = None,
    task: Annotated[str | None, option("TEXT", "What the agent was asked to do.")] = None,
    faults: FaultsOption = None,
    seed: Annotated[int, typer.Option(help="With --faults: decides where those with a rate fall.")] = 0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Stand between a client and a real MCP server, REST API or environment, and record the calls."""
    from simlayer.core.records import checked_domain

    domain, real_faults = checked_domain(real.domain or "mcp"), None
    if faults is not None:
        from simlayer.runtime import fault_wrapper

        real_faults = fault_wrapper.real_faults(faults, seed, domain)
    if config is None and (write is not None or force):
        raise InputError("--write and --force go with --config; a recording is only ever appended to")
    if launch := real.launch(domain, seed):
        refuse_server_options(domain, config=config)
    if config is None:
        recording.recorder(real, domain, launch, task, real_faults)(None)
        return

    from simlayer.domains.mcp.client_config import wrap_config

    if any(asdict(real).values()) or recording.group or recording.port is not None:
        raise InputError("--config names the servers itself; leave out the command and the options for one server")
    options = [f"--redact={pattern}" for pattern in recording.redact or ()]
    options += [f"--redact-env={name}" for name in recording.redact_env or ()]
    options += ["--no-redact"] * recording.no_redact + [f"--task={task}"] * (task is not None)
    if real_faults is not None:
        options += [f"--faults={real_faults.choice.file or faults}", f"--seed={seed}"]
    output = recording.output
    wrapped = wrap_config(config, output, episode=recording.episode, options=options)
    for name, reason in wrapped.unrecorded:
        log.warning("the server %r is left unrecorded: %s", name, reason)
    if write is None:
        sys.stdout.buffer.write(wrapped.text.encode())
        return
    wrapped.write(write, force=force)
    left = [name for name, _ in wrapped.unrecorded]
    if as_json:
        print_json({"config": str(write), "episodes": str(output), "recorded": wrapped.recorded, "unrecorded": left})
    else:
        share = f"{len(wrapped.recorded)} of {counted(len(wrapped.recorded) + len(left), 'server')}"
        print(f"Wrote {write}. Give it to your client, to record {share} in {output}.")
