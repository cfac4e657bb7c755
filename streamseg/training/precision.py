"""Trains in bfloat16 on a CPU that has instructions for it, which takes half the time. Others would emulate it."""

import torch


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def in_bfloat16(enabled: bool) -> torch.autocast:
    """A context for a forward pass."""
    return torch.autocast("cpu", torch.bfloat16, enabled=enabled)
