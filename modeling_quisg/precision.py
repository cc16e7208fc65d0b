"""The precision that runs fastest on a device at next to no cost in accuracy."""

import torch


def fitting_dtype(device: torch.device) -> torch.dtype:
    """bf16 on a CPU with instructions for it, fp16 on a CUDA GPU, else fp32. Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if _cpu_has(device, "avx512_bf16", "amx_bf16") else torch.float32


def int8_fits(device: torch.device) -> bool:
    return _cpu_has(device, "avx2") and torch.backends.mkldnn.is_available()


def has_vnni() -> bool:
    return _cpu_has(torch.device("cpu"), "avx512_vnni", "avx_vnni")


def _cpu_has(device: torch.device, *features: str) -> bool:
    return device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, features))
