import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import sacrebleu
import torch
from ablations import main, rows_of, run_all
from intervals import bleu_scores, span_scores
from test_checkpoints import QUISG
from tiny import PICNIC, write_pages, write_questions

from modeling_quisg import BiaffineConfig, CascadeConfig, QuISGConfig, QuISGForQuestionAnswering
from modeling_quisg.training import run_generation, run_qa
from modeling_quisg.training.arguments import GenerationArguments, SpanArguments, parse_arguments
from modeling_quisg.training.sources import Source

PLAN = json.loads((Path(__file__).parents[1] / "recipes/ablations.json").read_bytes())


def examples(texts, **fields):
    sources = {text: object() for text in texts}
    return [SimpleNamespace(request=SimpleNamespace(source=sources[text]), **fields) for text in texts]


def test_an_interval_resamples_whole_texts():
    answers = ["a1"] * 50 + ["b2"] * 50
    apart, _ = span_scores(examples(range(100), golds=["a1"]), answers)
    together, _ = span_scores(examples([0] * 50 + [1] * 50, golds=["a1"]), answers)
    assert apart.interval() == pytest.approx((50, 40, 60), abs=1.5)  # ±1.96 standard errors of 5
    assert together.interval() == (50, 0, 100)
    assert apart.interval(against=apart) == (0, 0, 0)
    assert apart.where([answer == "a1" for answer in answers]).interval() == (100, 100, 100)


def test_bleu_is_that_of_the_corpus():
    gold, replies = "You can return a lamp within 45 days.", ["You can return a lamp.", "Within 45 days.", ""]
    found = bleu_scores(examples(range(3), reply=gold, span=(0, 1)), replies).interval()
    assert found.value == pytest.approx(sacrebleu.corpus_bleu(replies, [[gold] * 3]).score)


def test_every_row_of_the_plan_is_a_valid_run_of_its_own(tmp_path):
    rows = list(rows_of(PLAN, tmp_path))
    assert len({json.dumps(row.recipe | {"output_dir": ""}) for row in rows}) == len({row.name for row in rows})
    for row in rows:
        (tmp_path / "recipe.json").write_text(json.dumps(row.recipe))
        kind = GenerationArguments if row.script == "run_generation" else SpanArguments
        run, _ = parse_arguments(kind, [str(tmp_path / "recipe.json")])
        config = {"QuISG": QuISGConfig, "selector": BiaffineConfig, "generator": CascadeConfig}[row.table]
        assert json.loads(run.model_options).keys() <= set(config.setting_names())
        assert all(map(Source.parse, run.train_data + run.eval_data))


@pytest.mark.parametrize("name", PLAN["QuISG"]["rows"])
def test_each_quisg_row_can_take_its_first_step(bases, tokenizer, name):
    options = PLAN["QuISG"]["rows"][name].get("model_options", {}) | {"similarity_model": bases("bert")}
    model = QuISGForQuestionAnswering.from_base(bases("roberta"), options).train()
    inputs = model.prepare_inputs(tokenizer, question="Who?", dialogue=PICNIC)
    word = inputs["span_edges"][0].all(1).nonzero()[-1]
    with torch.enable_grad():
        model(**inputs, gold_spans=word.expand(1, 1, 2)).loss.backward()
    assert all(parameter.grad is not None and parameter.grad.isfinite().all() for parameter in model.parameters())


def test_rows_wait_for_those_they_name_and_none_starts_after_a_failure(tmp_path, monkeypatch):
    own = {"late": {"set": {"selector": "@r-1"}}, "r-1": {}, "last": {"set": {"ensemble_of": ["@late"]}}}
    rows, started = list(rows_of({"table": {"script": "", "recipe": {}, "rows": own}}, tmp_path)), []

    def run(row, _):
        started.append(row.name)
        if row.name == "late":
            raise OSError

    monkeypatch.setattr("ablations.run", run)
    with pytest.raises(OSError):
        run_all(rows, 3, None)
    assert started == ["r-1", "late"]


def test_a_plan_runs_once_and_prints_what_the_scripts_measured(bases, tmp_path, monkeypatch, capsys):
    def table(script, data, rows, **recipe):
        steps = {"do_train": True, "do_eval": True, "train_data": [data], "eval_data": [data], "max_steps": 1}
        return {"script": script, "recipe": steps | {"use_cpu": True} | recipe, "rows": rows}

    questions, pages = write_questions(tmp_path / "q.json"), write_pages(tmp_path / "p.json")
    gold = {"set": {"do_train": False, "model_name_or_path": "@cascade", "gold_spans": True}}
    plain = {"model_options": {"scaling_factor": 0.5}, "paper": "71.3"}
    short = {"generation": {"max_new_tokens": 4}}
    plan = {
        "QuISG": table("run_qa", questions, {"full": {}, "scaled": plain}, model_name_or_path=str(QUISG)),
        "selector": table("run_qa", pages, {"selector": {}}, model_name_or_path=bases("roberta"), task="selector"),
        "generator": table("run_generation", pages, {"cascade": {}, "gold": gold}, model_name_or_path=bases("bart")),
    }
    plan["generator"]["recipe"] |= {"selector": "@selector", "model_options": short}
    plan["generator"]["recipe"]["eval_data"] = [{"data": pages, "answerable_only": True}]
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    started = []

    def in_this_process(command, **_):
        started.append(command)
        (run_qa if command[2].endswith("run_qa") else run_generation).main(command[3:])

    monkeypatch.setattr("ablations.subprocess", SimpleNamespace(run=in_this_process))
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "plan.json"), "--output-dir", str(tmp_path)])
    main()
    capsys.readouterr()
    main()
    printed = capsys.readouterr().out
    assert len(started) == 5
    for row, metric in (("scaled", "eval_q_f1"), ("selector", "eval_p_f1"), ("gold", "eval_p_gold_spans_bleu")):
        assert f"| {row} | {json.loads((tmp_path / row / 'metrics.json').read_bytes())[metric]:.1f} (" in printed
    plan["QuISG"]["recipe"]["seed"] = 7
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    with pytest.raises(SystemExit):
        main()
    assert "was run with other settings" in capsys.readouterr().err
