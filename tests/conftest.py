import os
import threading

# Before the Hub's client reads it: with a timeout of years, its connections fail with an OverflowError.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"

import pytest
import torch
from fake_hub import FakeHub
from hypothesis import settings
from tiny import make_base
from transformers import AutoTokenizer, pipeline

from modeling_quisg import BiaffineForSpanSelection, DialogueQAPipeline, QuISGForQuestionAnswering

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def bases(tmp_path_factory):
    """The folder of a tiny random encoder, by its model type."""
    root = tmp_path_factory.mktemp("bases")
    return lambda kind: str(root / kind) if (root / kind).exists() else make_base(kind, root / kind)


@pytest.fixture(scope="session")
def tokenizer(bases):
    return AutoTokenizer.from_pretrained(bases("roberta"))


def _random_model(model_class, folder, kind, options):
    """A model in which every part, those that start at zero too, affects the result."""
    torch.manual_seed(0)
    prunes = {"hint_after_layer": 1, "prune_after_layer": 2} if kind in ("roberta", "electra") else {}
    model = model_class.from_base(folder, {**prunes, "pair_width": 6, "trained": True, **options})
    for name, parameter in model.named_parameters():
        if ".base." not in name:
            torch.nn.init.normal_(parameter, std=0.2)
    return model


@pytest.fixture(scope="session")
def tiny_model(bases):
    def build(kind="roberta", **options):
        return _random_model(QuISGForQuestionAnswering, bases(kind), kind, {"graph_width": 12, **options})

    return build


@pytest.fixture(scope="session")
def tiny_selector(bases):
    """Builds a random selector, and returns it with its tokenizer."""

    def build(kind="roberta", **options):
        model = _random_model(BiaffineForSpanSelection, bases(kind), kind, options)
        return model, AutoTokenizer.from_pretrained(bases(kind))

    return build


@pytest.fixture(scope="session")
def tiny_qa(tiny_model, tokenizer):
    return DialogueQAPipeline(tiny_model(), tokenizer, device="cpu")


@pytest.fixture(scope="session")
def qa():
    """The shipped default. Its base model is downloaded on first use."""
    return pipeline("dialogue-qa")


@pytest.fixture(scope="module")
def hub():
    with FakeHub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
