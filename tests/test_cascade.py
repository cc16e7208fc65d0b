import json

import pytest
import torch
from tiny import PAGE, PICNIC, SUPPORT, flags, load_pipeline, write_pages
from transformers import AutoModel, AutoModelForSeq2SeqLM

from modeling_quisg import CascadeForResponseGeneration, DialogueQAPipeline, EnsembleForSpanSelection
from modeling_quisg.document import Document, Message
from modeling_quisg.faithfulness import unsupported
from modeling_quisg.generation import generate, mixture_loss
from modeling_quisg.prompts import Grounded, Prompter
from modeling_quisg.training import run_generation, run_qa

ASK = {"dialogue": [{"role": "user", "content": SUPPORT[1][0]}], "document": PAGE, "title": "Lamps"}
FORCED = {"handle_impossible_answer": False}
SMALL = json.dumps({"hint_after_layer": 1, "prune_after_layer": 2, "pair_width": 6})


def grounded(*weighted, history=None, page=PAGE):
    spans = [((page.index(text), page.index(text) + len(text)), weight) for text, weight in weighted]
    return Grounded(history or [Message(False, "How much?")], Document(page, "Lamps"), spans)


@pytest.fixture(scope="module")
def tiny_cascade(bases, tiny_selector):
    def build(selector=None, **options):
        generator = AutoModelForSeq2SeqLM.from_pretrained(bases("bart"))
        options = {"generation": {"max_new_tokens": 8}, **options}
        return CascadeForResponseGeneration.from_parts(*(selector or tiny_selector()), generator, options)

    return build


@pytest.fixture(scope="module")
def trained(bases, tmp_path_factory):
    """A folder with a selector and a cascade that have learnt four turns by heart, and the metrics of the two."""
    folder = tmp_path_factory.mktemp("trained")
    data = write_pages(folder / "lamps.json")
    common = {"do_train": True, "do_eval": True, "train_data": data, "eval_data": data, "save_strategy": "no"}
    common |= {"learning_rate": 5e-3, "max_steps": 150}
    selector = {"task": "selector", "model_name_or_path": bases("electra"), "model_options": SMALL}
    first = run_qa.main(flags(**common, **selector, output_dir=folder / "selector"))
    generator = {"model_name_or_path": bases("bart"), "selector": folder / "selector"}
    return folder, first, run_generation.main(flags(**common, **generator, output_dir=folder / "cascade"))


def test_both_scripts_overfit_and_the_pipeline_replies_or_abstains(trained):
    folder, selector, cascade = trained
    for name in ("exact_match", "f1", "exact_match_at_5", "unanswerable_recall", "holds_answer"):
        assert selector[f"eval_lamps_{name}"] == 100
    assert cascade["eval_lamps_bleu"] == pytest.approx(100)
    assert cascade["eval_lamps_bleu_of_quoting"] < 60
    found = load_pipeline(folder / "cascade")([ASK | {"dialogue": request} for request, _, _ in SUPPORT])
    expected = [(reply, passage) if passage else ("", "") for _, reply, passage in SUPPORT]
    assert [(result["answer"], result["grounding"]) for result in found] == expected
    assert found[3] == {"answer": "", "grounding": "", "start": None, "end": None, "score": pytest.approx(1, abs=0.1)}
    written = json.loads((folder / "cascade/eval_lamps_predictions.json").read_text())
    assert [result["answer"] for result in written] == [result["answer"] for result in found]


def test_calibrating_does_not_replace_another_model(trained):
    folder, before = trained[0] / "cascade", (trained[0] / "cascade/config.json").read_bytes()
    steps = {"do_eval": True, "do_calibrate": True, "eval_data": trained[0] / "lamps.json"}
    with pytest.raises(ValueError, match="holds a model that this run would replace"):
        run_qa.main(flags(model_name_or_path=folder, **steps, output_dir=folder))
    assert (folder / "config.json").read_bytes() == before


def test_a_row_of_numbers_is_spelt_out_and_keeps_its_place_among_written_replies(trained):
    qa, page = load_pipeline(trained[0] / "cascade"), "Part | Price | Days\nShade | €12 | 3"
    row = grounded(("Shade | €12 | 3", 1.0), page=page)
    prose = grounded((SUPPORT[1][2], 1.0), history=[Message(False, SUPPORT[1][0])])
    spelt = "Part: Shade; Price: €12; Days: 3."
    assert qa.model.write(qa.tokenizer, [row, prose, row]) == [spelt, SUPPORT[1][1], spelt]
    assert qa.model.write(qa.tokenizer, [row]) == [spelt]


def test_a_learnt_fact_is_not_said_of_a_page_that_lacks_it(trained):
    qa = load_pipeline(trained[0] / "cascade")
    ask = ASK | {"document": "Rewiring costs €57."} | FORCED
    assert qa(**ask)["answer"] in ("Rewiring costs €57.", "It costs €57.")
    qa.model.config.check_replies = False
    assert unsupported(qa(**ask)["answer"], [ask["document"], SUPPORT[1][0]])


def test_a_reply_that_the_length_limit_cuts_off_is_not_sent(trained):
    qa = load_pipeline(trained[0] / "cascade")
    qa.model.config.generation |= {"max_new_tokens": 3, "num_beams": 1}
    assert qa(**ASK)["answer"] == "Rewiring costs €42."


def test_run_qa_builds_an_ensemble_that_serves_a_marginalising_lora_cascade(trained, bases, tiny_selector, tmp_path):
    folder, data = trained[0], trained[0] / "lamps.json"
    for part in tiny_selector():
        part.save_pretrained(tmp_path / "random")
    forced = json.dumps({"data": str(data), "force_answers": True, "answerable_only": True})
    members = [folder / "selector", tmp_path / "random"]
    run_qa.main(flags(ensemble_of=members, do_eval=True, eval_data=forced, output_dir=tmp_path / "ensemble"))
    best, worse = AutoModel.from_pretrained(tmp_path / "ensemble").config.member_f1
    assert worse < best == 100

    options = json.dumps({"marginalise_over": 5, "generation": {"num_beams": 2, "max_new_tokens": 9}})
    model = {"model_name_or_path": bases("bart"), "model_options": options, "selector": tmp_path / "ensemble"}
    steps = {"do_train": True, "train_data": data, "do_eval": True, "eval_data": forced, "gold_spans": True}
    metrics = run_generation.main(flags(**model, **steps, lora_rank=2, max_steps=2, output_dir=tmp_path / "cascade"))
    assert {name for name in metrics if "lamps" in name} == {
        f"eval_lamps_gold_spans_bleu{end}" for end in ("", "_of_quoting")
    }
    assert load_pipeline(tmp_path / "cascade")(**ASK, **FORCED)["grounding"] == SUPPORT[1][2]


def test_lora_runs_export_a_default_that_replies_like_the_merged_cascade(bases, tmp_path):
    common = {"do_train": True, "train_data": write_pages(tmp_path / "lamps.json"), "max_steps": 3, "lora_rank": 2}
    common |= {"export_default": tmp_path / "default", "learning_rate": 1e-2}
    options = json.dumps(json.loads(SMALL) | {"hint_after_layer": 1, "matcher_model": bases("bert")})
    selector = {"task": "selector", "model_name_or_path": bases("roberta"), "model_options": options}
    run_qa.main(flags(**common, **selector, output_dir=tmp_path / "selector"))
    generator = {"model_name_or_path": bases("bart"), "model_options": '{"generation": {"max_new_tokens": 5}}'}
    run_generation.main(flags(**common, **generator, selector=tmp_path / "selector", output_dir=tmp_path / "cascade"))
    default, merged = load_pipeline(tmp_path / "default"), load_pipeline(tmp_path / "cascade")
    assert default(**ASK, **FORCED) == merged(**ASK, **FORCED)
    torch.testing.assert_close(default.model.part("reply").state_dict(), merged.model.state_dict())
    default.model.part("reply").selector.config.no_answer_threshold = 0.25
    default.save_pretrained(tmp_path / "saved")
    assert load_pipeline(tmp_path / "saved").model.part("reply").selector.config.no_answer_threshold == 0.25
    assert load_pipeline(tmp_path / "saved")(**ASK, **FORCED) == merged(**ASK, **FORCED)
    default.model.part("reply").generator.adapter = torch.nn.Linear(1, 1)
    with pytest.raises(ValueError, match=r"adapter\.bias were added"):
        default.save_pretrained(tmp_path / "saved")


@torch.no_grad()
def test_the_loss_and_the_search_mix_the_spans_at_every_token(tiny_cascade, tokenizer):
    cascade = tiny_cascade(generation={"num_beams": 1, "max_new_tokens": 12, "min_new_tokens": 0})
    generator, prompter = cascade.generator, Prompter(tokenizer, cascade.config)
    generator.model.encoder.layers[0].final_layer_norm.weight.mul_(30)  # so that the span matters to a random decoder
    turn = grounded(("Rewiring costs €42.", 0.55), ("Write to care@example.com.", 0.45))
    alone = [prompter.collate([turn._replace(spans=[span])])["input_ids"] for span in turn.spans]

    def mixture(written):
        steps = [generator(ids, decoder_input_ids=torch.tensor([[2, *written]])).logits[0, -1] for ids in alone]
        return 0.55 * steps[0].softmax(0) + 0.45 * steps[1].softmax(0)

    labels = prompter.labels(["It costs €42."])
    tokens, shifted = labels[0].tolist(), generator.prepare_decoder_input_ids_from_labels(labels)
    expected = torch.stack([-mixture(tokens[:i])[token].log() for i, token in enumerate(tokens)]).mean()
    loss = mixture_loss(generator, **prompter.collate([turn]), decoder_input_ids=shifted, labels=labels)
    torch.testing.assert_close(loss, expected)

    greedy = [0]
    for _ in range(6):
        greedy.append(int(mixture(greedy).argmax()))
    steps = iter(range(99))

    def stop_after_seven(module, args, output):
        if next(steps) == 7:
            output.logits[..., 2] = 1e3

    generator.register_forward_hook(stop_after_seven)
    assert generate(generator, prompter, [turn]) == [[greedy]]


def test_a_span_without_weight_does_not_change_the_beams(trained, tokenizer):
    cascade = AutoModel.from_pretrained(trained[0] / "cascade")
    prompter = Prompter(tokenizer, cascade.config)
    turns = [grounded((SUPPORT[0][2], 1.0)), grounded((SUPPORT[1][2], 1.0), (SUPPORT[2][2], 0.0))]
    apart = [generate(cascade.generator, prompter, [turn._replace(spans=turn.spans[:1])])[0] for turn in turns]
    assert generate(cascade.generator, prompter, turns) == apart
    assert apart[0] != apart[1]


@pytest.mark.parametrize(
    ("reads", "passage"),
    [
        ("span", "A new shade takes 8 days."),
        ("span+heading", "Repairs // A new shade takes 8 days."),
        ("span+neighbours", "€42. - // A new shade takes 8 days. // Contact Write"),
        ("document", " ".join(PAGE.split())),
    ],
)
def test_a_long_history_loses_its_oldest_turns_and_never_the_request_or_the_passage(
    tiny_cascade, tokenizer, reads, passage
):
    history = [Message(number % 2 == 0, f"turn {number}") for number in range(79)] + [Message(False, "How long? " * 50)]
    prompter = Prompter(tokenizer, tiny_cascade(generator_reads=reads, neighbour_words=2, history_tokens=200).config)
    text = tokenizer.decode(
        prompter.collate([grounded(("A new shade takes 8 days.", 1), history=history)])["input_ids"][0]
    )
    assert text.startswith(f"<s> user: {'How long? ' * 49}How long?</s> agent: turn 78</s> user: turn 77")
    assert text.endswith(f"</s> title: Lamps</s> passage: {passage}</s>")
    assert "turn 1<" not in text


def test_top_k_batches_and_empty_documents(tiny_cascade, tokenizer):
    qa = DialogueQAPipeline(tiny_cascade(), tokenizer, **FORCED)
    asks = [ASK, ASK | {"document": " "}, ASK | {"document": "Lamps are red. Shades are blue."}]
    found = qa(asks, top_k=3, batch_size=3)
    assert [len({result["answer"] for result in results}) for results in found] == [3, 1, 3]
    assert found[1] == [{"answer": "", "grounding": "", "start": None, "end": None, "score": 1.0}]
    assert [results[0]["answer"] for results in found] == [qa(ask)["answer"] for ask in asks]


def test_a_long_document_is_read_to_its_end(tiny_cascade, tokenizer):
    cascade, ends = tiny_cascade(), []
    page = " ".join(f"Lamp {number} is red." for number in range(3000))
    cascade.selector.members[0].register_forward_pre_hook(
        lambda module, args, kwargs: ends.append(int(kwargs["offsets"].max())), with_kwargs=True
    )
    result = DialogueQAPipeline(cascade, tokenizer)(**ASK | {"document": page}, **FORCED)
    assert page[result["start"] : result["end"]] == result["grounding"] != ""
    assert max(ends) == len(page)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dialogue": []}, "no turn to reply to"),
        ({"question": "Why?"}, "goes with a `dialogue` alone"),
        ({"document": b"bytes"}, "`document` must be a string"),
        ({"dialogue": "lamp " * 600}, "The latest turn.*limit is 256"),
        ({"document": None, "question": "Why?", "dialogue": PICNIC}, "takes `dialogue` and `document`"),
    ],
)
def test_bad_arguments_are_named(tiny_cascade, tokenizer, changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        DialogueQAPipeline(tiny_cascade(), tokenizer)(**ASK | changes)


def test_a_cascade_keeps_its_generation_settings_and_takes_a_dtype(tiny_cascade, tiny_selector, tokenizer, tmp_path):
    ensemble = EnsembleForSpanSelection.from_members([tiny_selector("electra"), tiny_selector()], f1=[1, 2])
    cascade = tiny_cascade(
        (ensemble, None), generation={"num_beams": 6, "repetition_penalty": 1.2, "max_new_tokens": 5}
    )
    qa = DialogueQAPipeline(cascade, tokenizer)
    qa.save_pretrained(tmp_path / "model")
    half = AutoModel.from_pretrained(tmp_path / "model", dtype=torch.bfloat16)
    assert half.config.generation == cascade.config.generation
    assert half.generator.dtype == half.selector.members[1].reader.base.dtype == torch.bfloat16
    assert half(**half.prepare_inputs(tokenizer, **ASK), **FORCED).results[0][0]["answer"]


def test_loader_workers_train_on_the_same_items_as_the_main_process(bases, tmp_path):
    steps = {"do_train": True, "train_data": write_pages(tmp_path / "pages.json"), "max_steps": 1}
    base = {"model_name_or_path": bases("roberta"), "base_options": '{"hidden_dropout_prob": 0}'}
    mixing = {"model_name_or_path": bases("bart"), "model_options": '{"marginalise_over": 3}'}
    losses = []
    for workers in (0, 1):
        own, folder = steps | {"dataloader_num_workers": workers}, tmp_path / str(workers)
        selector = run_qa.main(flags(**own, **base, task="selector", output_dir=folder / "selector"))
        reply = run_generation.main(flags(**own, **mixing, selector=folder / "selector", output_dir=folder / "reply"))
        losses.append([selector["train_loss"], reply["train_loss"]])
    assert losses[0] == pytest.approx(losses[1])
