"""Running one of TRL's trainers: precision, LoRA, progress, metrics, checkpoints, and the model folder at the end."""

import gc
import shutil
from pathlib import Path
from typing import Any

import torch
from msgspec import Struct
from peft import LoraConfig, PeftModel
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PrinterCallback, TrainerCallback

from simlayer.core import jsontext
from simlayer.core.errors import InputError, ModelError
from simlayer.core.files import replacing
from simlayer.core.jsontext import NOT_JSON
from simlayer.core.progress import Progress
from simlayer.models import attention
from simlayer.models.folder import Trained
from simlayer.models.local import cpu_dtype, first_line
from simlayer.train.config import Config, StageName
from simlayer.train.curve import curve

CHECKPOINTS, METRICS, CURVE = "checkpoints", "metrics.jsonl", "curve.svg"

_LORA_RATE = 10  # times the learning rate of full weights


class Fit(Struct):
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

    def arguments(self, kind: Any, *, rate: float, scratch_rate: float, **own: Any) -> Any:
        """TRL's config. `rate` is the usual learning rate for full weights; the stage's `trainer` has the last word."""
        stage, on_cpu = self.config.stage(self.name), not torch.accelerator.is_available()
        half = (
            cpu_dtype() == torch.bfloat16 if on_cpu else not torch.cuda.is_available() or torch.cuda.is_bf16_supported()
        )
        usual = scratch_rate if Trained.of(self.base).scratch else rate * (_LORA_RATE if self.config.lora else 1)
        if stage.batch % (micro_batch := min(stage.micro_batch, stage.batch)):
            raise InputError(f"{self.name}.batch ({stage.batch}) must be a multiple of micro_batch ({micro_batch})")
        given = {
            "output_dir": str(self.output / CHECKPOINTS),
            "seed": self.config.seed,
            "use_cpu": on_cpu,
            "bf16": half,
            # Updates too small for bfloat16 would be lost, so weights that are trained stay in float32.
            "model_init_kwargs": {"dtype": "bfloat16" if half and self.config.lora else "float32", **self.config.load},
            "activation_checkpointing": not on_cpu,
            "num_train_epochs": stage.epochs,
            "max_steps": stage.steps or -1,
            "per_device_train_batch_size": micro_batch,
            "per_device_eval_batch_size": micro_batch,
            "gradient_accumulation_steps": stage.batch // micro_batch,
            "learning_rate": stage.learning_rate or usual,
            "warmup_steps": 0.05,
            "logging_steps": 1,
            "save_steps": stage.checkpoint_every,
            "save_total_limit": 2,
            "report_to": "none",
            "disable_tqdm": True,
            "dataloader_pin_memory": not on_cpu,
        }
        try:
            return kind(**(given | own | stage.trainer))
        except (TypeError, ValueError) as error:
            raise InputError(f"the settings of {self.name} do not suit TRL: {first_line(error)}") from None

    def run(self, kind: Any, tokenizer: Any, measure: str, **parts: Any) -> None:
        """Train, from the last whole checkpoint if there is one. `measure` is the metric that the curve shows."""
        trainer = kind(model=self.base, processing_class=tokenizer, peft_config=self._adapter(), **parts)
        attention.use_on_cpu(trainer.model)
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(_Watcher(self, measure))
        try:
            trainer.train(resume_from_checkpoint=_last_checkpoint(self.output / CHECKPOINTS))
        except torch.OutOfMemoryError as error:
            hint = "lower micro_batch or data.context, or use LoRA"
            raise ModelError(f"{self.name} ran out of memory; {hint}: {first_line(error)}") from error
        trainer.model.config.use_cache = True
        trainer.save_model(str(self.output / "adapter" if self.config.lora else self.output))
        accelerator = trainer.accelerator
        accelerator.wait_for_everyone()
        accelerator.free_memory()
        del trainer
        gc.collect()
        if accelerator.is_main_process and self.config.lora:
            merged = PeftModel.from_pretrained(self._loaded(AutoModelForCausalLM), self.output / "adapter")
            merged.merge_and_unload().save_pretrained(self.output)
            tokenizer.save_pretrained(self.output)

    def drop_checkpoints(self) -> None:
        shutil.rmtree(self.output / CHECKPOINTS, ignore_errors=True)

    def _adapter(self) -> LoraConfig | None:
        if (lora := self.config.lora) is None:
            return None
        frozen = None
        if lora.last_layers is not None:
            layers = self._loaded(AutoConfig).get_text_config().num_hidden_layers
            frozen = (
                rf".*\.({'|'.join(map(str, range(layers - lora.last_layers)))})\..*"
                if layers > lora.last_layers
                else None
            )
        alpha = lora.alpha or 2 * lora.rank
        return LoraConfig(
            task_type="CAUSAL_LM", r=lora.rank, lora_alpha=alpha, target_modules=lora.modules, exclude_modules=frozen
        )

    def _loaded(self, kind: Any) -> Any:
        try:
            return kind.from_pretrained(self.base, trust_remote_code=False)
        except Exception as error:  # transformers, the hub and safetensors share no base class
            raise ModelError(f"cannot load the model {self.base}: {first_line(error)}") from error


def _last_checkpoint(folder: Path) -> str | None:
    """The trainer writes its state last, so a checkpoint without a readable one was cut short by a kill."""
    states = sorted(folder.glob("checkpoint-*/trainer_state.json"), key=lambda p: int(p.parent.name.split("-")[1]))
    whole = [path.parent for path in states if jsontext.parsed(path.read_text(encoding="utf-8")) is not NOT_JSON]
    return str(whole[-1]) if whole else None


class _Watcher(TrainerCallback):
    """Metrics are written from the trainer's history, which a checkpoint restores, so no step is listed twice."""

    def __init__(self, fit: Fit, measure: str) -> None:
        self._fit, self._measure = fit, measure
        self._written = 0

    def on_log(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not state.is_world_process_zero:
            return
        history, output = state.log_history, self._fit.output
        with (output / METRICS).open("ab" if self._written else "wb") as file:
            file.writelines(jsontext.dumps(entry) + b"\n" for entry in history[self._written :])
        self._written = len(history)
        if (value := history[-1].get(self._measure)) is not None:
            self._fit.progress(f"{self._fit.name}, {self._measure} {value:.3f}", state.global_step, state.max_steps)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            names = {"training": self._measure, "held out": f"eval_{self._measure}"}
            lines = {
                n: [(e["step"], e[key]) for e in state.log_history if e.get(key) is not None]
                for n, key in names.items()
            }
            with replacing(self._fit.output / CURVE) as file:
                file.write(curve(f"{self._fit.name}: {self._measure}", lines).encode())

    on_train_end = on_save
