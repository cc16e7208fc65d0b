"""The precision that runs fastest on a device without costing accuracy."""

import torch


def fitting_dtype(device: torch.device) -> torch.dtype:
    """bf16 on a CPU with instructions for it, fp16 on a CUDA GPU, else fp32. Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.float16
    capabilities = torch.cpu.get_capabilities()
    native_bf16 = device.type == "cpu" and (capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return torch.bfloat16 if native_bf16 else torch.float32
