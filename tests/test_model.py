import math

import pytest
import torch
from tiny import PICNIC, small_talk
from transformers import AutoModel, AutoModelForQuestionAnswering, AutoTokenizer

from modeling_quisg import DialogueQAPipeline, QuISGConfig, QuISGForQuestionAnswering
from modeling_quisg.heads import IMPOSSIBLE, beam_search, span_loss
from modeling_quisg.key_utterances import KeyUtteranceExtractor, Units, select_key_turns
from modeling_quisg.layer_maps import LayerMaps
from modeling_quisg.layout import Kind, Questions
from modeling_quisg.packing import Packing

QUESTION = "What can Cy bring?"
pytestmark = pytest.mark.usefixtures("no_gradients")


@pytest.fixture
def no_gradients():
    with torch.no_grad():
        yield


def test_a_new_model_starts_as_its_base(bases, tokenizer):
    base = AutoModelForQuestionAnswering.from_pretrained(bases("roberta"))
    options = {"hint_after_layer": 1, "prune_after_layer": 2, "key_utterances": "all"}
    model = QuISGForQuestionAnswering.from_base(bases("roberta"), options)
    inputs = model.prepare_inputs(tokenizer, question=QUESTION, dialogue=PICNIC)
    ours, theirs = model(**inputs), base(inputs["input_ids"])
    torch.testing.assert_close(ours.start_logits, theirs.start_logits)
    torch.testing.assert_close(ours.end_logits, theirs.end_logits)


@pytest.mark.parametrize("kind", ["roberta", "electra", "bert", "distilbert", "deberta-v2"])
def test_plain_inputs_give_the_encoder_s_own_states_through_the_head(bases, tiny_model, kind):
    model, tokenizer = tiny_model(kind), AutoTokenizer.from_pretrained(bases(kind))
    inputs = tokenizer([QUESTION, "Who?"], ["I can bring lemon cake.", "Bo."], padding=True, return_tensors="pt")
    expected = model.span_head.qa_outputs(AutoModel.from_pretrained(bases(kind))(**inputs)[0])
    output, real = model(**inputs), inputs["attention_mask"].bool()
    torch.testing.assert_close(torch.stack([output.start_logits, output.end_logits], -1)[real], expected[real])
    assert DialogueQAPipeline(model, tokenizer)(question=QUESTION, dialogue=PICNIC, handle_impossible_answer=False)[
        "answer"
    ]


def test_pruning_an_encoder_that_cannot_be_pruned_is_refused(tiny_model):
    with pytest.raises(ValueError, match=r"prune_after_layer.*distilbert"):
        tiny_model("distilbert", prune_after_layer=1)


def test_pruning_keeps_the_budget_the_question_and_the_names_of_those_who_speak(tiny_model, tokenizer):
    model = tiny_model(keep_tokens=20, keep_share=0.0)
    inputs = model.prepare_inputs(tokenizer, question=QUESTION, dialogue=small_talk(120))
    kept = model(**inputs).start_logits > IMPOSSIBLE
    kinds, turns = inputs["token_kinds"], inputs["turn_ids"]
    assert len(kept) > 2
    assert 0 < (kept & (kinds == Kind.WORD)).sum() <= 20
    for row in kept.any(1).nonzero()[:, 0]:
        speaking = torch.isin(turns[row], turns[row][kept[row]])
        assert kept[row][speaking & ((kinds[row] == Kind.NAME) | (kinds[row] == Kind.QUESTION))].all()


def test_units_slide_over_the_turns():
    turns = torch.tensor([[-1, 4, 4, 5, 7, 8], [-1, 4, 5, -1, -1, -1]])
    units = Units(turns, Packing(torch.ones(2, 6, dtype=torch.bool)), reach=2)
    assert units.listed(torch.zeros(2, 2)) == [[(0, [4, 5, 7]), (0, [5, 7, 8])], [(0, [4, 5])]]


def test_the_extractor_max_pools_over_what_is_left_of_a_unit():
    extractor, turns = KeyUtteranceExtractor(5), torch.tensor([[-1, -1, 0, 0, 1, 2, 3, 3, 4, 5, 6]])
    kept = Packing(torch.isin(turns, torch.tensor([-1, 0, 2, 3])))
    states, left, units = torch.randn(7, 5), kept.take(turns)[0], Units(turns, kept, reach=2)
    pooled = [torch.cat([states[(first <= left) & (left < first + 3)].amax(0), states[1]]) for first in range(4)]
    logits = extractor(states[None], torch.arange(7)[None] == 1, units)
    assert units.real.tolist() == [[True, True, True, True, False]]
    torch.testing.assert_close(logits[units.real], extractor.classifier(torch.stack(pooled))[:, 0])
    assert units.holding(turns == 1).tolist() == [[True, True, False, False, False]]


def test_attention_over_all_windows_at_once_equals_that_over_each_in_turn(tiny_model):
    maps = LayerMaps(tiny_model().reader.base.encoder.layer[0])
    packing = Packing(torch.tensor([[1, 1, 0, 1, 1], [0, 0, 0, 0, 0], [1, 0, 1, 0, 0]], dtype=torch.bool))
    parts = torch.randn(3, 6, 4, 8).unbind()
    torch.testing.assert_close(maps.attend_at_once(parts, packing), maps.attend_in_turn(parts, packing))


@pytest.mark.parametrize("graph", ["attention", "transformer"])
def test_the_loss_of_a_batch_is_the_mean_of_its_questions_alone(tiny_model, tokenizer, graph):
    model = tiny_model(graph=graph, keep_tokens=30, key_threshold=0.0)
    asks = [{"question": QUESTION, "dialogue": PICNIC}, {"question": "Who?", "dialogue": small_talk(120)}]
    losses, golds = [], []
    for ask in asks:
        inputs = model.prepare_inputs(tokenizer, **ask)
        output = model(**inputs)
        golds.append(output.spans[:, 1:3].masked_fill(output.span_log_probs[:, 1:3, None].isinf(), -1))
        losses.append(model(**inputs, gold_spans=golds[-1]).loss)
    together = model(**model.prepare_inputs(tokenizer, asks), gold_spans=torch.cat(golds)).loss
    torch.testing.assert_close(together, torch.stack(losses).mean())


def test_key_turns_are_the_best_distinct_units_above_the_threshold():
    units = [(0.9, [1, 2]), (0.8, [1, 2]), (0.6, [7, 8]), (0.7, [2, 3]), (0.4, [9, 10])]
    assert select_key_turns(units, threshold=0.5, count=2) == [1, 2, 3]
    assert select_key_turns(units, threshold=0.5, count=9) == [1, 2, 3, 7, 8]
    assert select_key_turns(units, threshold=0.95, count=2) == []


def test_the_top_units_are_chosen_over_the_whole_dialogue(tiny_model, tokenizer):
    model = tiny_model(prune_after_layer=None, key_threshold=0.0, key_units=1)
    inputs = model.prepare_inputs(tokenizer, question=QUESTION, dialogue=small_talk(120))
    assert len(inputs["turn_ids"][model(**inputs).key_mask].unique()) == 3


def test_each_start_in_the_beam_gets_its_own_best_ends():
    scores = torch.tensor([[9.0, 8, 0], [IMPOSSIBLE, 1, 2], [IMPOSSIBLE, IMPOSSIBLE, 5]])
    (spans,), (values,) = beam_search(scores[None], size=2)
    assert (spans[:3].tolist(), values.tolist()) == ([[0, 0], [0, 1], [2, 2]], [9, 8, 5, -math.inf])


def test_the_span_loss_shares_one_softmax_and_sums_the_golds():
    scores = torch.tensor([[1.0, 2, 3], [4, 0, 0], [5, 6, 0]]).log().clamp(min=IMPOSSIBLE)
    gold = torch.tensor([[1, 0, 1], [0, 0, 0], [0, 0, 0]], dtype=torch.bool)
    losses = span_loss(scores, gold, Questions(torch.tensor([0, 0, 1])))
    assert losses.tolist() == pytest.approx([-math.log(4 / 10), 0])


@pytest.mark.parametrize("scaling", ["probabilities", "logits"])
def test_scaling_weakens_only_spans_outside_the_key_utterances(tiny_model, tokenizer, scaling):
    model = tiny_model(key_threshold=0.0, key_units=1, unit_reach=0, scaling=scaling, scaling_factor=0.5, pair_width=0)
    model.config.beam_size = 60
    inputs = model.prepare_inputs(tokenizer, question=QUESTION, dialogue=PICNIC)
    output = model(**inputs)
    real = output.span_log_probs[0].isfinite()
    starts, ends = output.spans[0, real].T
    raw, outside = output.start_logits[0, starts] + output.end_logits[0, ends], ~output.key_mask[0, starts]
    expected = torch.where(outside, raw * 0.5 if scaling == "logits" else raw + 2 * math.log(0.5), raw)
    assert 0 < outside.sum() < len(outside)
    torch.testing.assert_close(output.span_log_probs[0, real], expected.log_softmax(0), atol=1e-4, rtol=0)


def test_a_wholly_unanswerable_batch_has_a_finite_loss(tiny_model, tokenizer):
    model = tiny_model()
    inputs = model.prepare_inputs(tokenizer, question=[QUESTION] * 2, dialogue=PICNIC)
    assert 0 < model(**inputs, gold_spans=torch.full((2, 1, 2), -1)).loss < 100


VARIANTS = {
    "separate extractor": {"separate_extractor": True},
    "full width": {"graph_width": None},
    "w/o NodeType": {"node_types": False},
    "w/o KeyUttExt": {"key_utterances": "all"},
    "w/o Q": {"question_nodes": False},
    "w/o SpkScope": {"speaker_scope": False},
    "w/o All": {"key_utterances": "all", "graph": "transformer"},
    "similarity": {"key_utterances": "similarity"},
    "plain reader": {"key_utterances": "all", "graph": "none"},
}


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_changes_the_result_trains_every_weight_and_reloads(tiny_model, bases, tokenizer, tmp_path, name):
    options = VARIANTS[name] | {
        "key_threshold": 0.0,
        "key_units": 1,
        "similarity_model": bases("bert"),
        "similarity_pooling": "mean",
    }
    model, full = tiny_model(**options), tiny_model(key_threshold=0.0, key_units=1)
    shapes = {key: value.shape for key, value in model.state_dict().items()}
    model.load_state_dict({k: v for k, v in full.state_dict().items() if shapes.get(k) == v.shape}, strict=False)
    if model.key_reader:
        model.key_reader.base.embeddings.word_embeddings.weight.normal_()
    ask = {"question": QUESTION, "dialogue": PICNIC + small_talk(15)}
    inputs = model.prepare_inputs(tokenizer, **ask)
    output = model(**inputs)
    assert not torch.allclose(output.start_logits, full(**full.prepare_inputs(tokenizer, **ask)).start_logits)

    model.save_pretrained(tmp_path)
    torch.testing.assert_close(AutoModel.from_pretrained(tmp_path)(**inputs).span_log_probs, output.span_log_probs)

    with torch.enable_grad():
        model.train()(**inputs, gold_spans=output.spans[:, :1]).loss.backward()
    assert [key for key, parameter in model.named_parameters() if parameter.grad is None] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window_overlap": 512}, "window_overlap"),
        ({"graph": "gat"}, "`graph` must be one of"),
        ({"scaling_factor": 0}, "scaling_factor"),
        ({"format_version": 99}, "format version 99"),
    ],
)
def test_impossible_settings_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        QuISGConfig(**options)


def test_an_encoder_is_not_loaded_as_if_it_were_trained(bases):
    with pytest.raises(ValueError, match="use `from_base`"):
        QuISGForQuestionAnswering.from_pretrained(
            bases("roberta"), config=QuISGConfig(encoder_config={"num_hidden_layers": 1, "vocab_size": 9})
        )


@torch.enable_grad()
def test_the_label_does_not_change_what_is_kept(tiny_model, tokenizer):
    model = tiny_model(keep_tokens=10, keep_share=0.0)
    inputs = model.prepare_inputs(tokenizer, question="Where?", dialogue=small_talk(20))
    kept = model(**inputs).start_logits > IMPOSSIBLE
    lost = int((~kept[0] & (inputs["token_kinds"][0] == Kind.WORD)).nonzero()[0])
    labelled = model(**inputs, gold_spans=torch.tensor([[[lost, lost]]]))
    assert torch.equal(labelled.start_logits > IMPOSSIBLE, kept)
    labelled.loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.reader.pruner.parameters())
    assert model.reader.pruner[2].weight.grad.any()
