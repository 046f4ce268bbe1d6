"""What a test is run with, and the command that says the same."""

import shlex
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.redaction import Redactor, default_redactor
from simlayer.models import open_if_named
from simlayer.models.chat import ChatModel
from simlayer.runtime.world import World, load
from simlayer.storage.files import read_text
from simlayer.testing.agent import AgentUnderTest
from simlayer.testing.agent_files import digest_of, env_texts, scripts_of
from simlayer.testing.journal import Journal
from simlayer.testing.privacy import redact_command, redacting_errors, without_secrets
from simlayer.testing.python_agent import PythonAgent, names_function
from simlayer.testing.runner import Limits, Runner


class Setup(Struct, frozen=True, kw_only=True):
    """All that a run depends on, but its task, seed and faults. Each field is the command-line option of its name."""

    world: str
    agent: str | None = None
    agent_model: str | None = None
    agent_base_url: str | None = None
    agent_system: str | None = None
    judge_model: str | None = None
    judge_base_url: str | None = None
    user_model: str | None = None
    user_base_url: str | None = None
    model: str | None = None
    base_url: str | None = None
    answer_with: str | None = None
    allow_code: bool = False
    execute: bool = False
    limits: Limits = field(default_factory=Limits)

    def load(self) -> World:
        return load(
            self.world,
            model=self.model,
            base_url=self.base_url,
            answer_with=self.answer_with,
            allow_code=self.allow_code,
            execute=self.execute,
        )

    def runner(self, world: World, tasks: list[str], journal: Journal, budget: int | None) -> Runner:
        """Raises `InputError` for what would spoil every run of one of `tasks`."""
        judge = _model("judge", self.judge_model, self.judge_base_url)
        user = _model("user", self.user_model, self.user_base_url)
        for name in tasks:
            task = world.task(name)
            if task.rubric and judge is None:
                raise InputError(f"the task {name!r} has a rubric; name a judge with --judge-model")
            if task.spec.user and task.spec.user.persona and user is None:
                raise InputError(f"the user of the task {name!r} has a persona; name its player with --user-model")
            world.start(task=name, faults=[])
        redactor = default_redactor()
        redactor.redact(env_texts(self.agent))  # it remembers what it finds
        stated = asdict(self.redacted(redactor)) | {"world": None}
        identity = without_secrets(
            [stated, redactor.redact(self._system()), list(map(digest_of, scripts_of(self.agent)))]
        )
        passwords = redact_command(self.agent or "", redactor)[1]
        with redacting_errors(redactor):
            agent = self._agent(world, redactor)
        return Runner(
            world,
            agent,
            self.limits,
            journal,
            redactor,
            passwords=passwords,
            identity=identity,
            budget=budget,
            judge=judge,
            user=user,
        )

    def redacted(self, redactor: Redactor) -> "Setup":
        """As a report shows it."""
        urls = {name: redactor.redact(url) for name, url in asdict(self).items() if name.endswith("url") and url}
        return replace(self, agent=self.agent and redact_command(self.agent, redactor)[0], **urls)

    def command(self, task: str, seed: int, faults: list[JsonObject]) -> str:
        """The command that makes this one run again, from any folder. An agent's command may need the present one."""
        usual = asdict(Limits())
        stated = asdict(self) | {name: value for name, value in asdict(self.limits).items() if value != usual[name]}
        stated |= {"task": task, "seed": seed, "reproduce": jsontext.dumps(faults).decode(), "cwd": Path.cwd()}
        words = ["simlayer", "test", self.world]
        for name, value in stated.items():
            if name not in ("world", "limits") and value is not None and value is not False:
                words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
        return shlex.join(words)

    def _agent(self, world: World, redactor: Redactor) -> AgentUnderTest:
        if (self.agent is None) == (self.agent_model is None):
            raise InputError("name one agent: --agent FILE.py:FUNCTION, --agent 'COMMAND', or --agent-model NAME")
        if self.agent is not None:
            if self.agent_base_url or self.agent_system:
                raise InputError("--agent-base-url and --agent-system go with --agent-model")
            if names_function(self.agent):
                return PythonAgent(self.agent, redactor)
            from simlayer.testing.command_agent import CommandAgent

            return CommandAgent(self.agent, world, Path(self.world).resolve().name)
        from simlayer.testing.tool_loop import ToolLoop

        return ToolLoop(str(self.agent_model), self.agent_base_url, self._system())

    def _system(self) -> str | None:
        return None if self.agent_system is None else read_text(self.agent_system)


def _model(role: str, name: str | None, base_url: str | None) -> ChatModel | None:
    return open_if_named(name, base_url, f"--{role}-base-url needs --{role}-model")
