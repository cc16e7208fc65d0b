import json
import os
import subprocess
import sys

import pytest
import torch
from hypothesis import settings
from tiny import make_base
from transformers import AutoTokenizer, pipeline

from modeling_quisg import DialogueQAPipeline, QuISGForQuestionAnswering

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


@pytest.fixture(scope="session")
def tiny_model(bases):
    """Builds a random model in which every part, those that start at zero too, affects the result."""

    def build(kind="roberta", **options):
        torch.manual_seed(0)
        prunes = {"hint_after_layer": 1, "prune_after_layer": 2} if kind in ("roberta", "electra") else {}
        small = {"graph_width": 12, "pair_width": 6}
        model = QuISGForQuestionAnswering.from_base(bases(kind), {**prunes, **small, **options})
        for name, parameter in model.named_parameters():
            if ".base." not in name:
                torch.nn.init.normal_(parameter, std=0.2)
        return model

    return build


@pytest.fixture(scope="session")
def tiny_qa(tiny_model, tokenizer):
    return DialogueQAPipeline(tiny_model(), tokenizer, device="cpu")


@pytest.fixture(scope="session")
def qa():
    """The shipped default. Its base model is downloaded on first use."""
    return pipeline("dialogue-qa")


_WITHOUT_PACKAGE = """
import json, sys
sys.modules["modeling_quisg"] = sys.modules["stanza"] = sys.modules["peft"] = None
from transformers import pipeline
print(json.dumps(pipeline("dialogue-qa", model=sys.argv[1], trust_remote_code=True)(**json.loads(sys.argv[2]))))
"""


@pytest.fixture
def run_without_package(tmp_path):
    """Calls a saved folder's pipeline in a process that is offline, has an empty cache and cannot import us."""

    def run(folder, arguments):
        environment = {**os.environ, "HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
        command = [sys.executable, "-c", _WITHOUT_PACKAGE, str(folder), json.dumps(arguments)]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run
