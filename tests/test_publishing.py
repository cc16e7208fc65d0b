"""The real `huggingface_hub` client against a stand-in server. It reads its address on import, hence the processes."""

import json
import os
import subprocess
import sys

import pytest
from huggingface_hub import ModelCard
from test_checkpoints import CASCADE, CASES, QUISG, expected
from tiny import flags, write_pages, write_questions

TOKEN = "hf_only_for_the_stand_in"
_PUBLISH = """
import json, shutil, sys
from pathlib import Path
from transformers import AutoModel, pipeline
import dialogue_qa as cli
from modeling_quisg import DialogueQAPipeline
from modeling_quisg.modeling_default import write_shell
from modeling_quisg.training import run_generation, run_qa
quisg, cascade, qa_flags, generation_flags = json.loads(sys.argv[1])
shutil.copytree(quisg, "default", ignore=shutil.ignore_patterns("config.json", "model.safetensors"))
write_shell({"qa": {}, "reply": {}}, Path("default"))
shutil.copytree(quisg, "default/qa"), shutil.copytree(cascade, "default/reply")
assert cli.main(["publish", "ana/default", "--model", "default"]) == 0
AutoModel.from_pretrained(quisg).push_to_hub("ana/quisg")
pipeline("dialogue-qa", model=cascade, pipeline_class=DialogueQAPipeline).push_to_hub("ana/cascade", private=False)
assert cli.main(["publish", "ana/cascade", "--model", quisg]) == 1
run_qa.main(qa_flags), run_generation.main(generation_flags)
"""
_LOAD = """
import json, sys
sys.modules["modeling_quisg"] = sys.modules["stanza"] = sys.modules["peft"] = sys.modules["datasets"] = None
from transformers import pipeline
remote = {"trust_remote_code": True, "dtype": "float32"}
print(json.dumps([pipeline("dialogue-qa", model=repo, **remote)(**ask) for repo, ask in json.loads(sys.argv[1])]))
"""


def run(script, argument, hub, home):
    environment = {**os.environ, "HF_ENDPOINT": hub.url, "HF_HOME": str(home), "HF_TOKEN": TOKEN}
    environment |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_OFFLINE": "0", "NO_PROXY": "127.0.0.1"}
    command = [sys.executable, "-c", script, json.dumps(argument)]
    done = subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def published(hub, bases, tmp_path_factory):
    """The hub after each way of publishing, the publisher's folder, and what it printed to standard error."""
    folder = tmp_path_factory.mktemp("publisher")
    common = {"do_train": True, "do_eval": True, "max_steps": 2, "lora_rank": 2, "push_to_hub": True}
    questions = json.dumps({"data": write_questions(folder / "q.json"), "name": "picnic", "credit": "<b>Ana</b> | CC0"})
    qa = {"model_name_or_path": bases("roberta"), "train_data": questions, "eval_data": questions}
    pages = write_pages(folder / "pages.json")
    reply = {"model_name_or_path": bases("bart"), "selector": CASCADE, "train_data": pages, "eval_data": pages}
    scripts = [
        flags(**common, **own, output_dir=folder / name, hub_model_id=f"ana/{name}")
        for name, own in (("run-qa", qa), ("run-reply", reply))
    ]
    return hub, folder, run(_PUBLISH, [str(QUISG), str(CASCADE), *scripts], hub, folder).stderr


def test_repos_are_private_unless_asked_and_a_public_one_is_not_written_to_by_default(published):
    hub, _, errors = published
    assert [name for name, repo in hub.repos.items() if not repo["private"]] == ["ana/cascade"]
    assert len(hub.repos) == 5
    assert "dialogue-qa: ana/cascade exists and is public" in errors
    assert json.loads(hub.repos["ana/cascade"]["files"]["config.json"])["model_type"] == "reply-cascade"


def test_only_the_model_goes_up(published, bases):
    hub, folder, _ = published
    for repo in hub.repos.values():
        assert {"config.json", "model.safetensors", "tokenizer.json", "README.md", "pipeline_dialogue_qa.py"} <= {
            *repo["files"]
        }
        for name, content in repo["files"].items():
            assert not any(word in name for word in ("predictions", "metrics", "run.json", "checkpoint-", ".bin"))
            for secret in (TOKEN, str(folder.parent), str(QUISG.parent), "lemon cake"):
                assert secret.encode() not in content, name


def test_what_went_up_answers_without_the_package(published, tmp_path):
    jobs = [("quisg", QUISG), ("cascade", CASCADE), ("default", QUISG), ("default", CASCADE)]
    done = run(_LOAD, [(f"ana/{name}", CASES[folder]["ask"]) for name, folder in jobs], published[0], tmp_path)
    assert json.loads(done.stdout.splitlines()[-1]) == [expected(CASES[folder]) for _, folder in jobs]


def test_a_run_fills_its_own_card(published):
    hub, folder, _ = published
    card = ModelCard(hub.repos["ana/run-qa"]["files"]["README.md"].decode())
    metrics = json.loads((folder / "run-qa/metrics.json").read_text())
    scores = {result.metric_type: result.metric_value for result in card.data.eval_results}
    assert scores["f1"] == round(metrics["eval_picnic_f1"], 1)
    assert r"| picnic | 6 | \<b\>Ana\</b\> \| CC0 |" in card.text
    assert '"lora_rank": 2' in card.text and "## Limits" in card.text
    assert "bleu_of_quoting" in hub.repos["ana/run-reply"]["files"]["README.md"].decode()
