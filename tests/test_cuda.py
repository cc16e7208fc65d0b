"""These run only where there is a CUDA GPU."""

import pytest
import torch
from tiny import PAGE, PICNIC, flags, small_talk, write_pages
from transformers import pipeline

from modeling_quisg.training import run_qa

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


def test_the_default_takes_the_gpu_in_half_precision_and_answers_as_the_cpu_does(qa):
    asks = [
        {"question": "What can Cy bring?", "dialogue": PICNIC},
        {"question": "What can Cy bring?", "dialogue": small_talk(400) + PICNIC},
        {"dialogue": [{"role": "user", "content": "How long can I return a lamp?"}], "document": PAGE},
    ]
    exact = pipeline("dialogue-qa", device="cpu", dtype="float32")
    for ask in asks:
        found, expected = qa(**ask), exact(**ask)
        assert (found["start"], found["end"]) == (expected["start"], expected["end"])
        assert found["answer"]
        assert found["score"] == pytest.approx(expected["score"], abs=0.02)
    base = qa.model.part("qa").reader.base
    assert (base.device.type, base.dtype) == ("cuda", torch.float16)


def test_a_selector_with_a_matcher_trains_with_loader_workers(bases, tmp_path):
    pages, options = write_pages(tmp_path / "p.json"), f'{{"hint_after_layer": 1, "matcher_model": "{bases("bert")}"}}'
    model = {"task": "selector", "model_name_or_path": bases("roberta"), "model_options": options}
    steps = {"do_train": True, "train_data": pages, "max_steps": 2, "use_cpu": False}
    losses = [
        run_qa.main(flags(**model, **steps, output_dir=tmp_path / str(n), dataloader_num_workers=n)) for n in (0, 1)
    ]
    assert losses[0]["train_loss"] == pytest.approx(losses[1]["train_loss"], rel=0.2)
