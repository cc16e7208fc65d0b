"""Both scripts on two CPU processes, and killed part-way."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from test_checkpoints import CASCADE
from tiny import PAGE, QUESTIONS, flags, write_questions

from modeling_quisg.training import run_generation, run_qa

ROOT = Path(__file__).parents[1]
TWO = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2", "--main_process_ip", "127.0.0.1"]


@pytest.fixture(params=["run_qa", "run_generation"])
def job(request, bases, tmp_path):
    """A script's path and `main`, and a recipe without dropout that trains on 16 examples and predicts 7."""
    if request.param == "run_qa":
        data = write_questions(tmp_path / "data.json", [{**QUESTIONS[i % 6], "id": str(i)} for i in range(16)])
        own = {"model_name_or_path": bases("roberta"), "model_options": {"graph_dropout": 0.0, "prune_after_layer": 2}}
        own["base_options"] = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    else:
        turn = {"role": "assistant", "grounding": "Rewiring costs €42."}
        chats = [
            [{"role": "user", "content": "cost? " * i + "?"}, turn | {"content": "It is €42. " * (i % 3 + 1)}]
            for i in range(16)
        ]
        data = tmp_path / "data.json"
        data.write_text(json.dumps({"pages": [{"text": PAGE, "dialogues": chats}]}))
        own = {
            "model_name_or_path": bases("bart"),
            "selector": str(CASCADE),
            "model_options": {"generation": {"max_new_tokens": 4}},
        }
    recipe = {
        "do_train": True,
        "train_data": [str(data)],
        "do_predict": True,
        "predict_data": [{"data": str(data), "limit": 7}],
    }
    recipe |= {"lora_rank": 2, "learning_rate": 1e-3, "max_steps": 12, "warmup_steps": 10, "logging_steps": 1, **own}
    (tmp_path / "recipe.json").write_text(
        json.dumps(recipe | {"per_device_train_batch_size": 2, "per_device_eval_batch_size": 4})
    )
    main = {"run_qa": run_qa.main, "run_generation": run_generation.main}[request.param]
    return str(ROOT / f"{request.param}.py"), main, str(tmp_path / "recipe.json")


def history(folder, key):
    state = json.loads((folder / "checkpoint-12/trainer_state.json").read_text())
    return [entry[key] for entry in state["log_history"] if key in entry]


def test_two_processes_train_and_predict_like_one(job, tmp_path):
    script, main, recipe = job
    one, two = tmp_path / "one", tmp_path / "two"
    main([recipe, *flags(output_dir=one, gradient_accumulation_steps=4)])
    command = [sys.executable, *TWO, script, recipe, *flags(output_dir=two, gradient_accumulation_steps=2)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert history(two, "epoch") == history(one, "epoch")  # else two unrelated copies ran
    assert history(two, "learning_rate") == history(one, "learning_rate")
    assert history(two, "loss") == pytest.approx(history(one, "loss"), abs=2e-3)
    first, second = (json.loads((folder / "test_data_predictions.json").read_text()) for folder in (one, two))
    assert len({result["id"] for result in first}) == 7
    assert [(r["id"], r["answer"]) for r in second] == [(r["id"], r["answer"]) for r in first]


def test_a_killed_run_resumes_to_the_same_weights(job, tmp_path):
    script, main, recipe = job
    whole, cut = ([recipe, *flags(output_dir=tmp_path / name, max_steps=60, save_steps=5)] for name in ("whole", "cut"))
    with subprocess.Popen([sys.executable, script, *cut], stdout=subprocess.DEVNULL) as process:
        while not (tmp_path / "cut/checkpoint-15").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert (tmp_path / "cut/checkpoint-15").exists() and not (tmp_path / "cut/checkpoint-60").exists()
    main(cut), main(whole)
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("whole", "cut")))


def test_two_processes_calibrate_into_a_new_folder(tmp_path):
    steps = {"do_eval": True, "do_calibrate": True, "eval_data": write_questions(tmp_path / "q.json")}
    arguments = flags(**steps, model_name_or_path="default", output_dir=tmp_path / "fitted")
    done = subprocess.run([sys.executable, *TWO, str(ROOT / "run_qa.py"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "fitted/metrics.json").read_text())["eval_q_examples"] == len(QUESTIONS)
