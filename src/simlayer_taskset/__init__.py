"""The taskset `simlayer-taskset`. verifiers finds one only in a top-level module of its name."""

from simlayer.adapters.taskset import SimlayerTaskset, ToolsOnly

__all__ = ["SimlayerTaskset", "ToolsOnly"]
