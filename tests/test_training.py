import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tiny import PICNIC, QUESTIONS, flags, load_pipeline, small_talk, write_questions
from transformers import AutoModel

from modeling_quisg import BiaffineConfig, CascadeConfig, QuISGConfig
from modeling_quisg.decoding import Candidate, Reading, results
from modeling_quisg.dialogue import Turn
from modeling_quisg.features import Preprocessor
from modeling_quisg.training.arguments import GenerationArguments, SpanArguments, parse_arguments
from modeling_quisg.training.calibration import calibrate
from modeling_quisg.training.examples import Answer, Example
from modeling_quisg.training.metrics import DialogueQAMetric
from modeling_quisg.training.question_set import QuestionSet
from modeling_quisg.training.run_qa import main
from modeling_quisg.training.sources import Source, load_examples

ROOT = Path(__file__).parents[1]
SMALL = json.dumps({"hint_after_layer": 1, "prune_after_layer": 2, "graph_width": 12, "pair_width": 6})


@pytest.fixture(scope="module")
def overfitted(bases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("overfitted")
    data = write_questions(folder / "picnic.json")
    steps = {"do_train": True, "do_eval": True, "train_data": data, "eval_data": data, "output_dir": folder}
    model = {"model_name_or_path": bases("electra"), "model_options": SMALL}
    best = {
        "eval_strategy": "steps",
        "eval_steps": 100,
        "save_steps": 100,
        "metric_for_best_model": "eval_picnic_key_utterance_recall",
    }
    return folder, main(flags(**steps, **model, **best, load_best_model_at_end=True, max_steps=200, learning_rate=5e-3))


def test_a_tiny_model_overfits_spans_speakers_and_no_answer(overfitted):
    folder, metrics = overfitted
    names = ("exact_match", "f1", "key_utterance_recall", "unanswerable_recall")
    assert {name: metrics[f"eval_picnic_{name}"] for name in names} == dict.fromkeys(names, 100)
    assert json.loads((folder / "metrics.json").read_text()) == metrics


def test_the_script_and_the_pipeline_agree_and_predicting_needs_no_labels(overfitted, tmp_path):
    rows = [
        {"id": f"{size}-{question['id']}", "question": question["question"], "dialogue": small_talk(size * 5) + PICNIC}
        for size in range(17)
        for question in QUESTIONS
    ]
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, rows)))
    main(
        flags(
            model_name_or_path=overfitted[0], do_predict=True, predict_data=tmp_path / "new.jsonl", output_dir=tmp_path
        )
    )
    written = json.loads((tmp_path / "test_new_predictions.json").read_text())
    piped = load_pipeline(overfitted[0])(rows)
    assert {bool(result["answer"]) for result in piped} == {True, False}
    assert written == [
        {"id": row["id"], **result, "score": pytest.approx(result["score"], abs=1e-4)}
        for row, result in zip(rows, piped, strict=True)
    ]


def test_workers_that_outlast_an_epoch_draw_new_windows_in_the_next(bases, tmp_path):
    source = {"data": write_questions(tmp_path / "q.json", turns=PICNIC + small_talk(60)), "crop_tokens": [100, 130]}
    steps = {"model_name_or_path": bases("roberta"), "do_train": True, "train_data": json.dumps(source)}
    steps |= {"base_options": '{"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}', "num_train_epochs": 2}
    steps |= {"model_options": '{"graph": "none"}'}
    workers = {"dataloader_num_workers": 1, "dataloader_persistent_workers": True}
    alone, helped = (main(flags(**steps, **own, output_dir=tmp_path / str(len(own)))) for own in ({}, workers))
    assert helped["train_loss"] == pytest.approx(alone["train_loss"], rel=1e-5)


@pytest.mark.parametrize("lora_rank", [0, 4])
def test_an_interrupted_run_resumes_to_the_same_weights(bases, tmp_path, lora_rank):
    source = {"data": write_questions(tmp_path / "q.json", turns=PICNIC + small_talk(60)), "crop_tokens": [100, 130]}
    common = {"model_name_or_path": bases("roberta"), "model_options": SMALL, "lora_rank": lora_rank, "do_train": True}
    common |= {
        "train_data": json.dumps(source),
        "per_device_train_batch_size": 2,
        "learning_rate": 1e-2,
        "save_steps": 4,
    }
    main(flags(**common, output_dir=tmp_path / "whole"))
    shutil.copytree(tmp_path / "whole/checkpoint-4", tmp_path / "cut/checkpoint-4")
    shutil.copy(tmp_path / "whole/run.json", tmp_path / "cut")
    (tmp_path / "cut/checkpoint-8").mkdir()  # killed while saving
    stamp = (tmp_path / "cut/checkpoint-4/optimizer.pt").stat().st_mtime_ns
    main(flags(**common, output_dir=tmp_path / "cut"))
    assert (tmp_path / "cut/checkpoint-4/optimizer.pt").stat().st_mtime_ns == stamp
    whole, cut = (load_file(tmp_path / name / "model.safetensors") for name in ("whole", "cut"))
    torch.testing.assert_close(cut, whole)

    with pytest.raises(ValueError, match=r"another run.*learning_rate"):
        main(flags(**{**common, "learning_rate": 1e-3}, output_dir=tmp_path / "cut"))
    with pytest.raises(ValueError, match="differs in lr_scheduler_type, weight_decay"):
        main(flags(**common, lr_scheduler_type="cosine", weight_decay=0.5, output_dir=tmp_path / "cut"))
    write_questions(tmp_path / "q.json", turns=PICNIC + small_talk(61))
    with pytest.raises(ValueError, match=r"differs in max_grad_norm, examples\)"):
        main(flags(**common, max_grad_norm=9, output_dir=tmp_path / "cut"))


def test_a_lora_run_exports_a_default_equal_to_its_merged_model(bases, tmp_path):
    data = write_questions(tmp_path / "q.json")
    lora = {
        "lora_rank": 4,
        "lora_first_layer": 2,
        "export_default": tmp_path / "default",
        "do_calibrate": True,
        "do_eval": True,
        "eval_data": data,
    }
    model = {"model_name_or_path": bases("roberta"), "model_options": SMALL}
    main(flags(**model, **lora, do_train=True, train_data=data, learning_rate=1e-2, output_dir=tmp_path / "run"))
    ask = {"question": "What can Cy bring?", "dialogue": PICNIC, "handle_impossible_answer": False}
    default, expected = load_pipeline(tmp_path / "default"), load_pipeline(tmp_path / "run")(**ask)
    assert default(**ask) == expected

    before = AutoModel.from_pretrained(bases("roberta")).encoder.layer
    after = default.model.part("qa").reader.base.encoder.layer
    assert [torch.equal(a.output.dense.weight, b.output.dense.weight) for a, b in zip(before, after, strict=True)] == [
        True,
        False,
        False,
    ]

    default.save_pretrained(tmp_path / "saved")
    assert load_pipeline(tmp_path / "saved")(**ask) == expected

    used = default.model.part("qa")
    used.config.keep_tokens = 77
    used.span_head.qa_outputs.weight.data += 1
    used.reader.base.bfloat16()
    default.save_pretrained(tmp_path / "changed")
    changed, whole = (AutoModel.from_pretrained(tmp_path / name).build("qa") for name in ("changed", "saved"))
    assert changed.config.keep_tokens == 77
    torch.testing.assert_close(changed.span_head.state_dict(), used.span_head.state_dict())
    torch.testing.assert_close(changed.reader.state_dict(), whole.reader.state_dict(), rtol=0, atol=0)


def test_a_run_starts_from_its_initial_delta(bases, tmp_path):
    def delta(name, **own):
        steps = {"do_train": True, "train_data": write_questions(tmp_path / "q.json")}
        model = {"model_name_or_path": bases("roberta"), "model_options": SMALL, "lora_rank": 4}
        main(flags(**steps, **model, **own, output_dir=tmp_path / f"{name}-run", export_default=tmp_path / name))
        return load_file(tmp_path / name / "qa.safetensors")

    first = delta("first", learning_rate=1e-2)
    second = delta("second", learning_rate=0, seed=2, initial_delta=tmp_path / "first" / "qa.safetensors")
    torch.testing.assert_close(second, first)


@pytest.mark.parametrize("recipe", sorted((ROOT / "recipes").glob("*_*.json")), ids=lambda path: path.stem)
def test_every_recipe_parses(recipe, tmp_path):
    generates = "generator" in recipe.stem
    overrides = ["--output_dir", str(tmp_path), "--use_cpu"]
    run, args = parse_arguments(GenerationArguments if generates else SpanArguments, [str(recipe), *overrides])
    config_class = CascadeConfig if generates else {"qa": QuISGConfig, "selector": BiaffineConfig}[run.task]
    options = json.loads(run.model_options)
    assert options.keys() <= config_class(**options).settings().keys()
    assert args.do_train and all(Source.parse(spec).name for spec in run.train_data + run.eval_data)


@pytest.mark.parametrize("context_share", [0, 1])
def test_gold_tokens_spell_the_answer_in_any_crop(tokenizer, tmp_path, context_share):
    path = write_questions(tmp_path / "q.json", turns=PICNIC + small_talk(60))
    source = Source(path, repeat=5, crop_tokens=(100, 150), other_windows=1)
    preprocessor = Preprocessor(tokenizer, QuISGConfig())
    items = QuestionSet([(source, load_examples(source, "train"))], preprocessor, 0, context_share=context_share)
    for index, (_, example) in enumerate(items.items):
        windows = items[index]
        spans = [(w["input_ids"], start, end) for w in windows for start, end in w["gold_spans"] if start >= 0]
        assert [tokenizer.decode(ids[start : end + 1]).strip() for ids, start, end in spans] == [
            a.text for a in example.answers
        ]
        assert len(windows) == 2


def test_calibration_recovers_known_rates():
    rng, config, turns = np.random.default_rng(0), QuISGConfig(), [Turn("Ana", "cake pie")]
    examples = [
        Example(str(i), "What?", turns, [Answer(rng.choice(["cake", "pie"]), 0, 0)] * (i % 5 > 0)) for i in range(1000)
    ]
    overconfident = Reading(turns, [Candidate("cake", 0, 0, 4, 0.99, 0.99)], [], (6.0, 0), 1)
    calibrate(config, [(examples, [overconfident] * 1000)])
    assert results(config, overconfident)[0]["score"] == pytest.approx(0.8 * 0.5, abs=0.03)


def test_calibration_does_not_learn_that_long_texts_have_answers():
    config, turns = QuISGConfig(), [Turn("Ana", "cake")]
    examples = [Example(str(i), "What?", turns, [Answer("cake", 0, 0)] * (i % 4 > 0)) for i in range(100)]
    readings = [Reading(turns, [Candidate("cake", 0, 0, 4, 0.9, 0.9)], [], (0.0, 0), 1 + i % 2) for i in range(100)]
    calibrate(config, [(examples, readings)])
    assert config.answerable_weights[2] == 0


def test_the_metric_joins_on_ids_and_misses_nothing():
    references = [{"id": "a", "answers": ["blue room"], "turns": [2]}, {"id": "b", "answers": [], "turns": []}]
    predictions = [{"id": "b", "answer": "", "evidence": []}, {"id": "a", "answer": "room", "evidence": [0, 1]}]
    scores = DialogueQAMetric(keep_in_memory=True).compute(predictions=predictions, references=references)
    assert (scores["exact_match"], round(scores["f1"], 1), scores["key_utterance_recall"]) == (50, 83.3, 0)
    with pytest.raises(ValueError, match=r"no prediction.*'a'"):
        DialogueQAMetric(keep_in_memory=True).compute(predictions=predictions[:1] * 2, references=references)
