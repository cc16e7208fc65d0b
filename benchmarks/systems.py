"""Answer the calls on standard input with one system, and print the answers, the times and the peak memory.

`speed.py` runs this. The peers need transformers 4.57.6, so each system imports what it needs for itself.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

BASE = "deepset/roberta-base-squad2"
Call = dict[str, Any]  # `questions`, the text as `turns` and as a `context`, and whether to `abstain`
System = Callable[[Call], list[str]]


def ours(_: Path) -> System:
    from transformers import pipeline

    import modeling_quisg  # noqa: F401

    qa = pipeline("dialogue-qa")
    return lambda call: [
        result["answer"]
        for result in qa(question=call["questions"], dialogue=call["turns"], handle_impossible_answer=call["abstain"])
    ]


def stock(_: Path) -> System:
    """The removed pipeline at its defaults."""
    from transformers import pipeline

    qa = pipeline("question-answering", model=BASE)
    return lambda call: [
        qa(question=question, context=call["context"], handle_impossible_answer=call["abstain"])["answer"]
        for question in call["questions"]
    ]


def onnx(folder: Path) -> System:
    """The same model under ONNX Runtime, fused and quantised, on unpadded 512-token windows."""
    import numpy as np
    import onnxruntime
    from tokenizers import Tokenizer

    if not (folder / "int8.onnx").exists():
        _export(folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    session = onnxruntime.InferenceSession(folder / "int8.onnx", options)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(512, stride=64, strategy="only_second")

    def answer(question: str, call: Call) -> str:
        first, spans, nulls = tokenizer.encode(question, call["context"]), [], []
        for window in (first, *first.overflowing):
            ids = np.array([window.ids])
            (start,), (end,) = session.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})
            inside = np.array(window.sequence_ids) == 1
            scores = np.where(np.tril(np.triu(inside[:, None] & inside), 29), start[:, None] + end, -np.inf)
            a, b = np.unravel_index(scores.argmax(), scores.shape)
            spans.append((scores[a, b], call["context"][window.offsets[a][0] : window.offsets[b][1]]))
            nulls.append(start[0] + end[0])
        return "" if call["abstain"] and min(nulls) > max(spans)[0] else max(spans)[1]

    return lambda call: [answer(question, call) for question in call["questions"]]


def _export(folder: Path) -> None:
    import torch
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    AutoTokenizer.from_pretrained(BASE).save_pretrained(folder)
    model = AutoModelForQuestionAnswering.from_pretrained(BASE, attn_implementation="eager", return_dict=False)
    names, ids, file = ["input_ids", "attention_mask"], torch.ones(1, 8, dtype=torch.long), str(folder / "float.onnx")
    axes = {name: {0: "windows", 1: "tokens"} for name in names}
    torch.onnx.export(model, (ids, ids), file, input_names=names, dynamic_axes=axes, opset_version=17, dynamo=False)
    fused = optimize_model(file, "bert", model.config.num_attention_heads, model.config.hidden_size)
    if fused.get_fused_operator_statistics()["Attention"] != model.config.num_hidden_layers:
        raise RuntimeError("ONNX Runtime did not fuse the attention layers, so this peer would be too slow to be fair.")
    fused.save_model_to_file(file)
    quantize_dynamic(file, folder / "int8.onnx", extra_options={"DefaultTensorType": TensorProto.FLOAT})


def main() -> None:
    name, folder = sys.argv[1:]
    calls, system = json.load(sys.stdin), {"ours": ours, "stock": stock, "onnx": onnx}[name](Path(folder))
    system({"questions": ["Who is it?"], "turns": "Ana: Me.", "context": "Ana: Me.", "abstain": False})
    first_answer, answers, seconds = time.time(), [], []
    for call in calls:
        started = time.perf_counter()
        answers += system(call)
        seconds.append(time.perf_counter() - started)
    print(json.dumps({"answers": answers, "seconds": seconds, "first_answer": first_answer, "peak": peak_bytes()}))


def peak_bytes() -> int:
    """This process's own peak. `getrusage` would count that of the process which started it."""
    return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])


if __name__ == "__main__":
    main()
