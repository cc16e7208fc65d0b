"""Saving and loading: the format promise, remote code, and what is refused."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import transformers
from safetensors.torch import load_file, save_file
from tiny import PICNIC, load_pipeline
from transformers import AutoModel

from modeling_quisg import DialogueQAPipeline, QuISGForQuestionAnswering
from modeling_quisg.modeling_default import write_shell

FIXTURES = Path(__file__).parent / "checkpoints"
CASES = {
    file.parent / kind: case
    for file in FIXTURES.glob("v*/expected.json")
    for kind, case in json.loads(file.read_text()).items()
}
QUISG, CASCADE = FIXTURES / "v1/quisg", FIXTURES / "v1/cascade"


def expected(case):
    return case["result"] | {"score": pytest.approx(case["result"]["score"], abs=1e-4)}


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_released_checkpoint_opens_whole_and_gives_its_results(folder):
    _, report = AutoModel.from_pretrained(folder, output_loading_info=True)
    assert not report["unexpected_keys"]
    assert load_pipeline(folder)(**CASES[folder]["ask"]) == expected(CASES[folder])


_ROUND_TRIP = """
import json, sys
sys.modules["modeling_quisg"] = sys.modules["stanza"] = sys.modules["peft"] = sys.modules["datasets"] = None
from transformers import AutoModel, AutoModelForQuestionAnswering, AutoTokenizer, pipeline
found = []
for folder, ask in json.loads(sys.argv[1]):
    remote = {"trust_remote_code": True, "dtype": "float32"}
    qa = pipeline("dialogue-qa", model=folder, **remote)
    qa.save_pretrained(folder + "-again")
    found += [qa(**ask), pipeline("dialogue-qa", model=folder + "-again", **remote)(**ask)]
    auto_class = AutoModelForQuestionAnswering if folder.endswith(("quisg", "selector")) else AutoModel
    model, tokenizer = auto_class.from_pretrained(folder, **remote), AutoTokenizer.from_pretrained(folder, **remote)
    del ask["handle_impossible_answer"]
    assert len(model(**model.prepare_inputs(tokenizer, **ask)))
print(json.dumps(found))
"""


def offline(tmp_path):
    return {
        "env": {**os.environ, "HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"},
        "cwd": tmp_path,
        "text": True,
    }


def test_every_kind_and_its_copy_work_without_the_package(tmp_path):
    jobs = []
    for folder, case in CASES.items():
        saved = tmp_path / f"{folder.parent.name}_{folder.name}"
        load_pipeline(folder).save_pretrained(saved)
        jobs.append((str(saved), case))
    default = tmp_path / "default"
    write_shell({"qa": {}, "reply": {}}, default)
    load_pipeline(QUISG).tokenizer.save_pretrained(default)
    for part, folder in (("qa", QUISG), ("reply", CASCADE)):
        shutil.copytree(folder, default / part)
        jobs.append((str(default), CASES[folder]))
    arguments = json.dumps([(folder, case["ask"]) for folder, case in jobs])
    done = subprocess.run([sys.executable, "-c", _ROUND_TRIP, arguments], capture_output=True, **offline(tmp_path))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == [expected(case) for _, case in jobs for _ in range(2)]


def test_four_processes_load_remote_code_into_a_cold_cache(tmp_path):
    load_pipeline(QUISG).save_pretrained(tmp_path / "model")
    script = """
import sys
sys.modules["modeling_quisg"] = None
from accelerate import PartialState
from transformers import AutoModel
with PartialState(cpu=True).main_process_first():
    model = AutoModel.from_pretrained("model", trust_remote_code=True)
print(f"loaded {type(model).__name__}")
"""
    (tmp_path / "load.py").write_text(script)
    launch = [
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes",
        "4",
        "--main_process_ip",
        "127.0.0.1",
    ]
    done = subprocess.run([sys.executable, *launch, "load.py"], capture_output=True, **offline(tmp_path))
    assert done.stdout.count("loaded QuISGForQuestionAnswering") == 4, done.stderr


def test_nothing_comes_from_the_removed_pipeline():
    assert not hasattr(transformers, "QuestionAnsweringPipeline")
    assert DialogueQAPipeline.__bases__ == (transformers.Pipeline,)


def test_untrained_heads_are_refused(bases, tokenizer, tmp_path):
    DialogueQAPipeline(QuISGForQuestionAnswering.from_base(bases("roberta")), tokenizer).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="untrained"):
        load_pipeline(tmp_path)(question="Who?", dialogue=PICNIC)


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(CASCADE, tmp_path / "copy"))


def test_a_missing_head_is_refused(copy):
    weights = load_file(copy / "model.safetensors")
    save_file({name: x.clone() for name, x in weights.items() if "span_head" not in name}, copy / "model.safetensors")
    with pytest.raises(ValueError, match=r"lacks \d+ weights.*span_head"):
        AutoModel.from_pretrained(copy)


def test_a_file_cut_short_is_named(copy):
    os.truncate(copy / "model.safetensors", 100_000)
    with pytest.raises(OSError, match="copy are cut short or damaged"):
        AutoModel.from_pretrained(copy)


def test_a_newer_format_is_refused(copy):
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"format_version": 99}))
    with pytest.raises(ValueError, match="format version 99"):
        AutoModel.from_pretrained(copy)


def test_a_save_that_fails_leaves_the_old_checkpoint_as_it_was(copy, tiny_qa, monkeypatch):
    def full_disk(*args):
        raise OSError("No space left on device")

    before = {file.name: file.read_bytes() for file in copy.iterdir()}
    monkeypatch.setattr(tiny_qa.tokenizer, "save_pretrained", full_disk)
    with pytest.raises(OSError, match="No space"):
        tiny_qa.save_pretrained(copy)
    assert {file.name: file.read_bytes() for file in copy.iterdir()} == before


def test_saving_in_shards_replaces_an_unsharded_checkpoint(copy):
    AutoModel.from_pretrained(QUISG).save_pretrained(copy, max_shard_size="100KB")
    assert load_pipeline(copy)(**CASES[QUISG]["ask"]) == expected(CASES[QUISG])
