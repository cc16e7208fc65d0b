"""The precision that runs fastest on a device at next to no cost in accuracy."""

import torch


def fitting_dtype(device: torch.device) -> torch.dtype:
    """bf16 on a CPU with instructions for it, fp16 on a CUDA GPU, else fp32. Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if _cpu_has(device, "avx512_bf16", "amx_bf16") else torch.float32


def int8_fits(device: torch.device) -> bool:
    return _cpu_has(device, "avx2") and torch.backends.mkldnn.is_available()


def largest_int8_weight() -> int:
    """Without VNNI, x86 adds each pair of 8-bit products in 16 bits, which must hold 2 * 255 times this."""
    return 127 if _cpu_has(torch.device("cpu"), "avx512_vnni", "avx_vnni") else 64


def _cpu_has(device: torch.device, *features: str) -> bool:
    return device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, features))
