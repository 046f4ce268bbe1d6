"""Running one of TRL's trainers: precision, LoRA, progress, metrics, checkpoints, and the model folder at the end."""

import shutil
from math import ceil, isfinite
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils.memory import clear_device_cache
from msgspec import Struct
from peft import PeftModel
from safetensors import SafetensorError
from transformers import AutoConfig, AutoTokenizer, PrinterCallback, TrainerCallback
from transformers.integrations.deepspeed import unset_hf_deepspeed_config
from transformers.utils.hub import cached_file
from trl.trainer import utils as trl_utils
from trl.trainer.utils import create_model_from_path

from simlayer.core import jsontext
from simlayer.core.errors import InputError, ModelError, SimlayerError
from simlayer.core.jsontext import NOT_JSON, JsonObject
from simlayer.core.progress import Progress
from simlayer.models import attention
from simlayer.models.folder import TrainingNotes
from simlayer.models.local import cpu_dtype, first_line, limit_cpu_kernels
from simlayer.report.charts import line_chart
from simlayer.storage.files import replacing
from simlayer.train.config import Config, StageName
from simlayer.train.lora import adapter_config, freeze_excluded
from simlayer.train.merging import merge_adapter
from simlayer.train.run_dir import CHECKPOINTS, DONE

METRICS, CURVE = "metrics.jsonl", "curve.svg"

_LORA_RATE = 10  # times the learning rate of full weights
_PROCESSOR_FILES = ("processor_config.json", "preprocessor_config.json", "video_preprocessor_config.json")


class TrainerRun(Struct):
    """One run of a trainer, from the model `base` to the folder `output`."""

    name: StageName
    base: str
    output: Path
    config: Config
    progress: Progress

    def tokenizer(self) -> Any:
        tokenizer = self._loaded(AutoTokenizer)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer

    def arguments(self, kind: Any, rows: int, *, rate: float, scratch_rate: float, **own: Any) -> Any:
        """TRL's config. `rate` is the usual learning rate for full weights; the stage's `trainer` has the last word."""
        stage, on_cpu = self.config.stage(self.name), not torch.accelerator.is_available()
        half = _has_bfloat16()
        usual = scratch_rate if TrainingNotes.of(self.base).scratch else rate * (_LORA_RATE if self.config.lora else 1)
        updates = stage.steps or stage.epochs * ceil(rows / stage.batch / PartialState().num_processes)
        # transformers renamed it in 5.23, and SGLang pins an earlier release.
        checkpointing = (
            "activation_checkpointing" if hasattr(kind, "activation_checkpointing") else "gradient_checkpointing"
        )
        given = {
            "output_dir": str(self.output / CHECKPOINTS),
            "seed": self.config.seed,
            "use_cpu": on_cpu,
            "bf16": half,
            # Updates too small for bfloat16 would be lost, so weights that are trained stay in float32.
            "model_init_kwargs": {"dtype": "bfloat16" if half and self.config.lora else "float32", **self.config.load},
            checkpointing: not on_cpu,
            "num_train_epochs": stage.epochs,
            "max_steps": stage.steps or -1,
            "per_device_train_batch_size": stage.at_once,
            "per_device_eval_batch_size": stage.at_once,
            "gradient_accumulation_steps": stage.batch // stage.at_once,
            "learning_rate": stage.learning_rate or usual,
            "warmup_steps": 0.05 if updates > 1 else 0,  # the first update of a warm-up has a rate of 0
            "logging_steps": 1,
            "save_steps": stage.checkpoint_every,
            "save_total_limit": 2,
            "report_to": "none",
            "disable_tqdm": True,
            "dataloader_pin_memory": not on_cpu,
        }
        try:
            arguments = kind(**(given | own | stage.trainer))
        except (TypeError, ValueError) as error:
            raise InputError(f"the settings of {self.name} do not suit TRL: {first_line(error)}") from None
        # A model too small to be spread over one process's GPUs would be copied to each, which TRL refuses.
        arguments._n_gpu = min(arguments.n_gpu, 1)
        return arguments

    def run(self, kind: Any, tokenizer: Any, measure: str, **parts: Any) -> list[JsonObject]:
        """Train, from the last whole checkpoint if there is one, and give the metrics. The curve shows `measure`."""
        if torch.accelerator.is_available():  # the model that was last evaluated holds its memory until a collection
            clear_device_cache(garbage_collection=True)
        try:
            adapter = self.config.lora and adapter_config(self.config.lora, self._loaded(AutoConfig))
            trainer = kind(model=self.base, processing_class=tokenizer, peft_config=adapter, **parts)
        except (TypeError, ValueError, OSError, ImportError) as error:
            raise InputError(f"cannot train {self.base} with these settings: {first_line(error)}") from error
        if adapter:
            freeze_excluded(trainer.model)
        attention.use_on_cpu(trainer.model)
        limit_cpu_kernels()
        _score_only_labels_on_cpu()
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(_Watcher(self, measure))
        try:
            trainer.train(resume_from_checkpoint=_last_checkpoint(self.output / CHECKPOINTS))
            trainer.model.config.use_cache = True
            trainer.save_model(str(self.output / "adapter" if self.config.lora else self.output))
        except torch.OutOfMemoryError as error:
            hint = "lower micro_batch or data.context, or use LoRA"
            raise ModelError(f"{self.name} ran out of memory; {hint}: {first_line(error)}") from error
        except SimlayerError:
            raise
        except Exception as error:  # a full disk, a missing optimizer, a template that refuses the messages
            raise ModelError(f"{self.name} failed: {type(error).__name__}: {first_line(error)}") from error
        accelerator, metrics = trainer.accelerator, list(trainer.state.log_history)
        accelerator.wait_for_everyone()
        accelerator.free_memory()
        del trainer
        clear_device_cache(garbage_collection=True)
        unset_hf_deepspeed_config()  # or under ZeRO-3, loading a model in one process would wait for all the others
        if accelerator.is_main_process:
            try:
                self._finish_folder(tokenizer)
            except (OSError, SafetensorError) as error:
                raise ModelError(f"{self.output}: cannot write the model: {first_line(error)}") from error
        return metrics

    def mark_done(self, trained: TrainingNotes) -> None:
        """In this order, a kill at any point leaves a stage that is done or can go on."""
        trained.save(self.output)
        (self.output / DONE).touch()
        shutil.rmtree(self.output / CHECKPOINTS, ignore_errors=True)

    def _finish_folder(self, tokenizer: Any) -> None:
        if self.config.lora:
            # As TRL loaded it: another class names the layers of a model with a vision part otherwise.
            base = create_model_from_path(self.base, dtype="auto", device_map=None, **self._source)
            merge_adapter(PeftModel.from_pretrained(base, self.output / "adapter")).save_pretrained(self.output)
            tokenizer.save_pretrained(self.output)
        if hasattr(self._loaded(AutoConfig), "vision_config"):  # a server reads these, even to serve only text
            for name in _PROCESSOR_FILES:
                if found := cached_file(self.base, name, _raise_exceptions_for_missing_entries=False, **self._source):
                    shutil.copyfile(found, self.output / name)

    @property
    def _source(self) -> JsonObject:
        return {"revision": self.config.load.get("revision"), "trust_remote_code": False}

    def _loaded(self, kind: Any) -> Any:
        try:
            return kind.from_pretrained(self.base, **self._source)
        except Exception as error:  # transformers, the hub and safetensors share no base class
            raise ModelError(f"cannot load the model {self.base}: {first_line(error)}") from error


def _has_bfloat16() -> bool:
    if torch.cuda.is_available():  # older cards emulate it, slowly, and Triton cannot compile it for them
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.accelerator.is_available() or cpu_dtype() is torch.bfloat16


def _score_only_labels_on_cpu() -> None:
    """Without Triton, TRL also scores the prompt over the vocabulary, to keep shapes fixed for devices that compile.

    On a CPU that doubles a small model's time, and TRL has no setting for it. Its kernels choose Triton for themselves.
    """
    if not torch.accelerator.is_available() and hasattr(trl_utils, "_use_triton"):
        trl_utils._use_triton = lambda device: True


def _last_checkpoint(folder: Path) -> str | None:
    """The trainer writes its state last, so a checkpoint without a readable one was cut short by a kill."""
    states = sorted(folder.glob("checkpoint-*/trainer_state.json"), key=lambda p: int(p.parent.name.split("-")[1]))
    whole = [path.parent for path in states if jsontext.parsed(path.read_text(encoding="utf-8")) is not NOT_JSON]
    return str(whole[-1]) if whole else None


class _Watcher(TrainerCallback):
    """Metrics are written from the trainer's history, which a checkpoint restores, so no step is listed twice."""

    def __init__(self, fit: TrainerRun, measure: str) -> None:
        self._fit, self._measure = fit, measure
        self._written = self._watched = 0

    def on_log(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not args.fp16 and not isfinite(state.log_history[-1].get("grad_norm") or 0):  # fp16 skips such an update
            name = self._fit.name
            raise ModelError(f"{name} diverged at update {state.global_step}; lower {name}.learning_rate")
        if not state.is_world_process_zero:
            return
        history, output = state.log_history, self._fit.output
        with (output / METRICS).open("ab" if self._written else "wb") as file:
            file.writelines(jsontext.dumps(entry) + b"\n" for entry in history[self._written :])
        self._written = len(history)
        if (value := history[-1].get(self._measure)) is not None:
            self._fit.progress(f"{self._fit.name}, {self._measure} {value:.3f}", state.global_step, state.max_steps)

    def on_prediction_step(self, args: Any, state: Any, control: Any, eval_dataloader: Any = (), **_: Any) -> None:
        self._watched = self._watched % len(eval_dataloader) + 1
        self._fit.progress(f"{self._fit.name}, held out", self._watched, len(eval_dataloader))

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            names = {"training": self._measure, "held out": f"eval_{self._measure}"}
            lines = {
                n: [(e["step"], e[key]) for e in state.log_history if e.get(key) is not None]
                for n, key in names.items()
            }
            with replacing(self._fit.output / CURVE) as file:
                file.write(line_chart(f"{self._fit.name}: {self._measure}", lines).encode())

    on_train_end = on_save
