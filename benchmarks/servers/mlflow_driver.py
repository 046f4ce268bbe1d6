"""MLflow's REST API, through Python functions, on one database that is never reset."""

import json
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

import httpx2
from phrases import AREAS, THINGS, detail
from services import running

import simlayer

REGISTRY, PINS, PROGRAM = "pypi", ["mlflow==3.19.0"], "mlflow"
ENV = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "1", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
MIX = {"experiment": 8, "get_experiment": 12, "rename": 5, "tag": 8, "delete": 3, "run": 14, "get_run": 20}
MIX |= {"param": 14, "finish": 8, "search": 8}


class ApiError(Exception):
    pass


@contextmanager
def service(program: Path, folder: Path) -> Iterator[Callable[[], simlayer.Environment]]:
    options = ["--workers", "1", "--backend-store-uri", "sqlite:///mlflow.db"]
    with (
        running(lambda port: [program, "server", "--port", port, *options], folder, ENV) as port,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}/api/2.0/mlflow/", timeout=120, trust_env=False) as client,
    ):
        yield lambda: simlayer.Functions(functions(client))


def functions(client: httpx2.Client) -> list[Callable[..., dict]]:
    def send(path: str, **fields: object) -> dict:
        reply = client.get(path, params=fields) if path.endswith("/get") else client.post(path, json=fields)
        if reply.is_error:
            raise ApiError(f"{reply.status_code} {reply.json()['message']}")
        return reply.json()

    def create_experiment(name: str) -> dict:
        return send("experiments/create", name=name)

    def get_experiment(experiment_id: str) -> dict:
        return send("experiments/get", experiment_id=experiment_id)

    def rename_experiment(experiment_id: str, new_name: str) -> dict:
        return send("experiments/update", experiment_id=experiment_id, new_name=new_name)

    def tag_experiment(experiment_id: str, key: str, value: str) -> dict:
        return send("experiments/set-experiment-tag", experiment_id=experiment_id, key=key, value=value)

    def delete_experiment(experiment_id: str) -> dict:
        return send("experiments/delete", experiment_id=experiment_id)

    def create_run(experiment_id: str, run_name: str) -> dict:
        return send("runs/create", experiment_id=experiment_id, run_name=run_name)

    def get_run(run_id: str) -> dict:
        return send("runs/get", run_id=run_id)

    def log_param(run_id: str, key: str, value: str) -> dict:
        return send("runs/log-parameter", run_id=run_id, key=key, value=value)

    def finish_run(run_id: str, status: str) -> dict:
        return send("runs/update", run_id=run_id, status=status)

    def search_runs(experiment_id: str) -> dict:
        return send("runs/search", experiment_ids=[experiment_id], order_by=["run_name"])

    experiments = [create_experiment, get_experiment, rename_experiment, tag_experiment, delete_experiment]
    return [*experiments, create_run, get_run, log_param, finish_run, search_runs]


def calls(rng: Random) -> Generator[tuple[str, dict], str, None]:
    experiments, runs = [], []
    while True:
        move = rng.choices(list(MIX), list(MIX.values()))[0]
        move = (
            "experiment" if not experiments else "run" if not runs and move in ("get_run", "param", "finish") else move
        )
        name = f"{rng.choice(AREAS)}-{rng.choice(THINGS)}-{rng.randint(1, 99)}"
        experiment = {
            "experiment_id": rng.choice(experiments)
            if experiments and rng.random() < 0.93
            else str(rng.randint(900, 999))
        }
        run = {"run_id": rng.choice(runs) if runs and rng.random() < 0.93 else f"{rng.getrandbits(128):032x}"}
        tool, arguments = {
            "experiment": ("create_experiment", {"name": name}),
            "get_experiment": ("get_experiment", experiment),
            "rename": ("rename_experiment", experiment | {"new_name": name}),
            "tag": ("tag_experiment", experiment | {"key": rng.choice(["goal", "note"]), "value": detail(rng)}),
            "delete": ("delete_experiment", experiment),
            "run": ("create_run", experiment | {"run_name": name}),
            "get_run": ("get_run", run),
            "param": (
                "log_param",
                run | {"key": rng.choice(["batch", "depth", "epochs"]), "value": str(2 ** rng.randint(1, 8))},
            ),
            "finish": ("finish_run", run | {"status": rng.choice(["FINISHED", "FAILED"])}),
            "search": ("search_runs", experiment),
        }[move]
        reply = yield tool, arguments
        if move == "experiment" and reply.startswith("{"):
            experiments.append(json.loads(reply)["experiment_id"])
        elif move == "run" and reply.startswith("{"):
            runs.append(json.loads(reply)["run"]["info"]["run_id"])
