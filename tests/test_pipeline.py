"""What must hold whatever the weights are, tested on a tiny random model."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import datasets
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import PICNIC, small_talk
from transformers import pipeline

from modeling_quisg import DialogueQAPipeline

QUESTION = "Who will book the room?"
FORCED = {"handle_impossible_answer": False}
NOWHERE = dict.fromkeys(["turn", "speaker", "time", "utterance", "start", "end"])


def assert_same(first, second, tolerance=1e-4):
    assert first == [{**result, "score": pytest.approx(result["score"], abs=tolerance)} for result in second]


def assert_located(result, turns):
    turn = turns[result["turn"]]
    assert (result["speaker"], result["utterance"], result["time"]) == (turn["speaker"], turn["text"], turn.get("time"))
    cut = turn["speaker"] if result["start"] is None else turn["text"][result["start"] : result["end"]]
    assert result["answer"] == cut != ""
    assert 0 <= result["score"] <= 1


texts = st.lists(st.sampled_from(["  ", " ", "\n", "café", "👍🏽", "……", "東京です", "</s>", "[SEP]", " n't", "."]))
turns = st.fixed_dictionaries({"speaker": st.sampled_from([None, "Ana", "李 👍", "<s>"]), "text": texts.map("".join)})


@settings(max_examples=50)
@given(st.lists(turns, max_size=4))
def test_every_answer_is_cut_from_one_of_the_caller_s_turns(tiny_qa, dialogue):
    dialogue = [*dialogue, {"speaker": "Bo", "text": "  café 👍🏽…… 東京です"}]
    found = tiny_qa(question=QUESTION, dialogue=dialogue, top_k=50, **FORCED)
    assert json.loads(json.dumps(found)) == found
    for result in found:
        assert_located(result, dialogue)


def test_top_k_is_distinct_and_ordered(tiny_qa):
    found = tiny_qa(question="Where?", dialogue="A: We meet in Reykjavik", top_k=10, **FORCED)
    scores = [result["score"] for result in found]
    assert len({result["answer"] for result in found}) == 10
    assert scores == sorted(scores, reverse=True)
    assert 0 < scores[-1] <= scores[0] <= 1


def test_overlapping_windows_give_no_duplicates(tiny_model, tokenizer):
    qa = DialogueQAPipeline(tiny_model(prune_after_layer=None, window_tokens=128, max_question_tokens=8), tokenizer)
    found = qa(question="Where?", dialogue=small_talk(40), top_k=30, **FORCED)
    assert len({(result["turn"], result["start"], result["end"]) for result in found}) == len(found) > 5


def test_no_answer_can_start_where_a_window_s_end_might_clip_it(tiny_qa):
    inputs = tiny_qa.model.prepare_inputs(tiny_qa.tokenizer, question=QUESTION, context="room " * 1200)
    can_start, offsets = inputs["span_edges"][..., 0], inputs["offsets"]
    assert sorted(offsets[..., 0][can_start].tolist()) == list(range(0, 5 * 1200, 5))
    for row in range(len(offsets) - 1):
        assert offsets[row, :, 1].max() - offsets[row, can_start[row], 0].max() >= 5 * 64


def test_spare_slots_stay_empty(tiny_qa):
    assert {result["answer"] for result in tiny_qa(question=QUESTION, dialogue="A: ok", top_k=50, **FORCED)} == {
        "A",
        "ok",
    }


def test_max_answer_len_bounds_the_answer(tiny_qa):
    found = tiny_qa(question=QUESTION, context="We need a room for Friday", top_k=50, max_answer_len=2, **FORCED)
    assert {len(result["answer"].split()) for result in found} == {1, 2}


def test_context_gives_the_removed_pipeline_s_keys(tiny_qa):
    context = "Ana: We need  a room.\nBo: I will book it."
    result = tiny_qa(question=QUESTION, context=context, **FORCED)
    assert set(result) == {"answer", "score", "start", "end"}
    assert context[result["start"] : result["end"]] == result["answer"] != ""
    assert (
        tiny_qa(QUESTION, context, **FORCED) == tiny_qa({"question": QUESTION, "context": context}, **FORCED) == result
    )
    assert_same(tiny_qa(question=["Why?", QUESTION], context=["Rain.", context], **FORCED)[1:], [result])


def test_the_three_forms_of_a_dialogue_agree(tiny_qa):
    forms = [
        "Ana: We need a room.\nBo: I will book it.",
        [{"speaker": "Ana", "text": "We need a room."}, {"speaker": "Bo", "text": "I will book it."}],
        [{"role": "Ana", "content": "We need a room."}, {"role": "Bo", "content": "I will book it."}],
    ]
    first, *others = (tiny_qa(question=QUESTION, dialogue=form, **FORCED) for form in forms)
    assert others == [first, first]


def test_a_path_is_text_and_is_not_opened(tiny_qa, tmp_path):
    (tmp_path / "chat.txt").write_text("Ana: secret")
    assert tiny_qa(question=QUESTION, dialogue=str(tmp_path / "chat.txt"), **FORCED)["utterance"].endswith("chat.txt")


@pytest.mark.parametrize("dialogue", ["ok", "", PICNIC])
def test_the_shape_follows_the_arguments_alone(tiny_qa, dialogue):
    def shape(value):
        return ["list", shape(value[0])] if isinstance(value, list) else type(value).__name__

    item = {"question": QUESTION, "dialogue": dialogue}
    assert shape(tiny_qa(**item)) == shape(tiny_qa(item)) == "dict"
    assert shape(tiny_qa([item])) == shape(tiny_qa((item,))) == shape(tiny_qa(item, top_k=3)) == ["list", "dict"]
    assert shape(tiny_qa(question=[QUESTION], dialogue=dialogue, top_k=3)) == ["list", ["list", "dict"]]
    assert tiny_qa([]) == tiny_qa(question=[], dialogue=dialogue) == []


def test_datasets_and_generators_stream(tiny_qa):
    items = [{"question": QUESTION, "dialogue": PICNIC[: size + 1], "id": size} for size in range(5)]
    stream = tiny_qa(datasets.Dataset.from_list(items), **FORCED)
    assert iter(stream) is stream
    assert list(stream) == tiny_qa(items, **FORCED)
    taken = count()
    assert len(list(islice(tiny_qa((items[0] for _ in taken), batch_size=2), 3))) == 3
    assert next(taken) == 4


def test_a_stream_may_yield_one_growing_list(tiny_qa):
    def live():
        chat = []
        for word in ("cake", "noon"):
            chat[:] = [{"speaker": None, "text": word}]
            yield {"question": QUESTION, "dialogue": chat}

    assert [result["answer"] for result in tiny_qa(live(), **FORCED)] == ["cake", "noon"]


@pytest.mark.parametrize(
    "dialogue", [[], "", " \n", [{"speaker": "Ana", "text": " "}], [{"speaker": None, "text": "?"}]]
)
def test_a_dialogue_with_nothing_in_it_has_no_answer_and_keeps_its_place(tiny_qa, dialogue):
    found = tiny_qa([{"question": QUESTION, "dialogue": d} for d in (PICNIC, dialogue, PICNIC)], **FORCED)
    assert found[1] == {"answer": "", "score": 1.0, **NOWHERE, "evidence": []}
    assert_same([found[0]], [found[2]])


def test_a_blank_turn_keeps_the_indices(tiny_qa):
    dialogue = [{"speaker": "Ana", "text": ""}, {"speaker": "Bo", "text": "ok"}]
    assert tiny_qa(question=QUESTION, dialogue=dialogue, **FORCED)["turn"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"question": " ", "dialogue": PICNIC}, "`question` is blank"),
        ({"question": [QUESTION, ""], "dialogue": PICNIC}, r"question\[1\]: `question` is blank"),
        ({"question": 3, "dialogue": PICNIC}, "`question` must be a string"),
        ({"dialogue": PICNIC}, "`question` is missing"),
        ({"question": QUESTION}, "exactly one of `dialogue` and `context`"),
        ({"question": QUESTION, "dialogue": PICNIC, "context": "x"}, "exactly one of"),
        ({"question": QUESTION, "context": PICNIC}, "Pass turns as `dialogue`"),
        ({"question": QUESTION, "dialogue": PICNIC[0]}, "`dialogue` must be a list"),
        ({"question": [QUESTION], "context": ["a", "b"]}, "1 questions and 2 contexts"),
        ({"inputs": [{"question": QUESTION, "dialogue": [{"speaker": "A"}]}]}, r"inputs\[0\]: dialogue\[0\] has no"),
        ({"question": "why " * 600, "dialogue": PICNIC}, "max_question_tokens"),
        ({"question": QUESTION, "dialogue": PICNIC, "top_k": 0}, "`top_k` must be a whole number"),
        ({"question": QUESTION, "dialogue": PICNIC, "topk": 2}, "Unknown argument `topk`"),
        ({"question": QUESTION, "dialogue": PICNIC, "max_answer_len": 512}, "`max_answer_len` can be at most"),
        ({"question": QUESTION, "dialogue": PICNIC, "no_answer_threshold": 2}, "from 0 to 1"),
    ],
)
def test_bad_arguments_are_named(tiny_qa, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tiny_qa(**arguments)


def test_another_kind_of_model_is_refused(bases):
    with pytest.raises(ValueError, match="needs one of its own models"):
        pipeline("dialogue-qa", model=bases("bert"))


def test_a_long_dialogue_is_read_to_its_end_in_bounded_batches(tiny_model, tokenizer):
    model, seen, sizes = tiny_model(max_windows=8), set(), []

    def watch(module, args, kwargs):
        seen.update(kwargs["turn_ids"].flatten().tolist())
        sizes.append(len(kwargs["input_ids"]))

    model.register_forward_pre_hook(watch, with_kwargs=True)
    dialogue = small_talk(2000)
    assert_located(DialogueQAPipeline(model, tokenizer)(question=QUESTION, dialogue=dialogue, **FORCED), dialogue)
    assert seen >= set(range(2000))
    assert max(sizes) == 8


@pytest.mark.parametrize("kind", ["roberta", "distilbert"])
def test_batch_size_does_not_change_results(tiny_model, bases, kind):
    qa = pipeline("dialogue-qa", model=tiny_model(kind), tokenizer=bases(kind), pipeline_class=DialogueQAPipeline)
    items = [{"question": QUESTION, "dialogue": dialogue} for dialogue in (PICNIC[:2], small_talk(200), PICNIC)]
    assert_same(qa(items, batch_size=8, **FORCED), [qa(item, **FORCED) for item in items])


@pytest.mark.parametrize("precision", ["float16", "bfloat16", "autocast", "cast whole"])
def test_half_precision_scores_a_padded_batch_like_full(tiny_model, tokenizer, tmp_path, precision):
    model = tiny_model(prune_after_layer=None, key_utterances="all")
    items = [{"question": QUESTION, "dialogue": dialogue} for dialogue in (PICNIC[:2], small_talk(30))]
    full = DialogueQAPipeline(model, tokenizer)
    expected = full(items, top_k=50, **FORCED)
    full.save_pretrained(tmp_path)
    dtype = precision if "float" in precision else "float32"
    qa = pipeline("dialogue-qa", model=str(tmp_path), pipeline_class=DialogueQAPipeline, dtype=dtype, device="cpu")
    assert qa.model.reader.base.dtype == getattr(torch, dtype)
    if precision == "cast whole":
        qa.model.to(torch.bfloat16)
    with torch.autocast("cpu", enabled=precision == "autocast"):
        found = qa(items, **FORCED)
    for result, candidates in zip(found, expected, strict=True):
        assert result["score"] == pytest.approx(
            {c["answer"]: c["score"] for c in candidates}[result["answer"]], rel=0.2
        )


def test_threads_share_one_pipeline_and_leave_the_tokenizer_alone(tiny_qa):
    items = [{"question": QUESTION, "dialogue": small_talk(5 * i + 1), "max_answer_len": i + 1} for i in range(16)]
    before = tiny_qa.tokenizer.backend_tokenizer.to_str(), copy.deepcopy(items)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda item: tiny_qa(**item, **FORCED), items))
    assert_same(found, [tiny_qa(**item, **FORCED) for item in items])
    assert (tiny_qa.tokenizer.backend_tokenizer.to_str(), items) == before


def test_options_given_at_construction_are_defaults(tiny_qa):
    qa = DialogueQAPipeline(tiny_qa.model, tiny_qa.tokenizer, top_k=2, batch_size=3, **FORCED)
    assert len(qa(question=QUESTION, dialogue=PICNIC)) == 2
    assert len(qa(question=QUESTION, dialogue=PICNIC, top_k=3)) == 3
