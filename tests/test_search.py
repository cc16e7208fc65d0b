"""Long texts: searching, reading in rounds, and keeping a text prepared."""

import math
import pickle
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import PICNIC, small_talk

from modeling_quisg import DialogueQAPipeline, QuISGConfig
from modeling_quisg.answering import ReadOptions
from modeling_quisg.arguments import Request
from modeling_quisg.decoding import Candidate, Reading, merge
from modeling_quisg.dialogue import as_turns
from modeling_quisg.features import Preprocessor
from modeling_quisg.search import WindowIndex, stem

SEARCHED = {"search_rounds": [2, 3], "search_from_tokens": 300}
LONG = [*small_talk(400), PICNIC[3], *small_talk(400)]
ASK = {"question": "Who can bring lemon cake?", "dialogue": LONG, "handle_impossible_answer": False}


def watched(model, tokenizer):
    """The pipeline, and a list that gets the turns of each window of each call of the model."""
    calls = []
    model.register_forward_pre_hook(
        lambda module, args, kwargs: calls.append([set(row) - {-1} for row in kwargs["turn_ids"].tolist()]),
        with_kwargs=True,
    )
    return DialogueQAPipeline(model, tokenizer), calls


def test_rare_words_endings_and_the_named_speaker_count():
    texts = [(0, "the budget is fine"), (0, "the"), (1, "the"), (1, "the budgets are fine"), (0, "the"), (0, "the")]
    index = WindowIndex([text] for text in texts)
    assert index.order("What is the budget?", set())[0] == 0
    assert index.order("What of the budget?", {1})[0] == 3


@given(st.lists(st.lists(st.tuples(st.integers(-1, 2), st.text(max_size=12)), max_size=3), max_size=6), st.text())
def test_every_window_is_ranked_once(windows, question):
    assert sorted(WindowIndex(windows).order(question, {0})) == list(range(len(windows)))


@pytest.mark.parametrize(("confidence", "sizes"), [(0, [2]), (1, [2, 3])])
def test_the_likeliest_windows_come_first_and_more_only_while_unsure(tiny_model, tokenizer, confidence, sizes):
    qa, calls = watched(tiny_model(**SEARCHED, search_confidence=confidence), tokenizer)
    qa(**ASK)
    assert [len(call) for call in calls] == sizes
    assert 400 in set().union(*calls[0])


@pytest.mark.parametrize(("read_all", "rounds_odds"), [(False, [1, 1 / 2, 1 / 3]), (True, [1, 1, 1])])
def test_a_later_round_of_a_search_counts_for_less(tiny_model, tokenizer, monkeypatch, read_all, rounds_odds):
    model = tiny_model(**SEARCHED | {"search_rounds": [2, 2, 3]}, search_confidence=1, search_discount=1, max_windows=2)
    readings = (Reading(as_turns(LONG), [Candidate(str(n), 0, 0, 1, 1.0)], [], (0, 0), 2, 0) for n in count())
    monkeypatch.setattr(Preprocessor, "decode", lambda *_: next(readings))
    request = Request("Who?", as_turns(LONG), "dialogue")
    (reading,) = model.read(tokenizer, [request], ReadOptions(read_all=read_all))
    odds = {c.text: c.probability * math.exp(reading.mass) for c in reading.candidates}
    assert [odds[n] for n in "012"] == pytest.approx(rounds_odds)


def test_read_all_reads_every_turn(tiny_model, tokenizer):
    qa, calls = watched(tiny_model(**SEARCHED, search_confidence=0), tokenizer)
    qa(**ASK, read_all=True)
    assert {turn for call in calls for window in call for turn in window} == set(range(len(LONG)))


@pytest.mark.parametrize("max_answer_len", [None, 264])
def test_searched_windows_fit_beside_the_longest_question(tiny_model, tokenizer, max_answer_len):
    qa = DialogueQAPipeline(tiny_model(**SEARCHED | {"search_window_tokens": 999}), tokenizer)
    dialogue = [{"speaker": "Z" * 40, "text": "lemon cake " * 900}]
    result = qa(**ASK | {"question": " ".join(["cake"] * 128), "dialogue": dialogue}, max_answer_len=max_answer_len)
    assert result["turn"] == 0


def test_long_and_short_texts_keep_their_order(tiny_model, tokenizer):
    qa = DialogueQAPipeline(tiny_model(**SEARCHED), tokenizer)
    items = [{"question": "Who?", "dialogue": dialogue} for dialogue in (PICNIC[:2], LONG, PICNIC[2:], [])]
    forced = {"handle_impossible_answer": False}
    assert [r["utterance"] for r in qa(items, **forced)] == [qa(item, **forced)["utterance"] for item in items]


def test_reading_in_groups_gives_what_reading_together_does(tiny_model, tokenizer):
    together, apart = (
        DialogueQAPipeline(tiny_model(prune_after_layer=None, graph="none", max_windows=size), tokenizer)(**ASK)
        for size in (99, 2)
    )
    assert together["answer"] == apart["answer"]


def test_merged_readings_are_weighted_by_their_odds_against_no_answer():
    def reading(text, odds):
        return Reading([], [Candidate(text, 0, 0, 1, 1.0)], [odds], (math.log(odds), 0), 2, math.log(odds))

    merged = merge(QuISGConfig(), Reading([]), reading("tea", 1), reading("cake", 3))
    assert [(c.text, round(c.probability, 6)) for c in merged.candidates] == [("cake", 0.75), ("tea", 0.25)]
    assert (merged.evidence, merged.windows) == ([3], 4)


def test_a_long_document_is_searched(tiny_selector):
    qa, calls = watched(*tiny_selector(**SEARCHED, search_confidence=0))
    page = "The wind was cold this morning.\n" * 500 + "Rewiring costs €42.\n" + "It looks like rain.\n" * 500
    qa(dialogue="What is the cost of rewiring?", document=page)
    assert len(calls) == 1 and 500 in set().union(*calls[0])


def test_a_text_is_prepared_once_for_many_calls_and_again_when_it_changes(tiny_model, tokenizer, monkeypatch):
    qa, prepared, tokenise = DialogueQAPipeline(tiny_model(), tokenizer), [], Preprocessor.tokenise
    monkeypatch.setattr(Preprocessor, "tokenise", lambda self, turns: prepared.append(1) or tokenise(self, turns))
    dialogue = [{"speaker": None, "text": "cake"}]
    for turns in (dialogue, PICNIC, [dict(dialogue[0])]):
        qa(question="What?", dialogue=turns)
    assert len(prepared) == 2
    dialogue[0]["text"] = "rain"
    assert qa(question="What?", dialogue=dialogue, handle_impossible_answer=False)["answer"] == "rain"
    assert b"lemon" not in pickle.dumps(qa.model.prepared)
    for number in (*range(65), 1, 0):  # the 65th pushes out the first
        qa(question="What?", context=str(number))
    assert len(prepared) == 3 + 65 + 1


def test_a_named_speaker_is_found_where_they_speak_and_where_they_are_named():
    windows = [[(0, "fine")]] * 3 + [[(1, "Lisbon")]] + [[(0, "fine")]] * 3 + [[(0, "Zelda flew")], [(0, "fine")]]
    assert set(WindowIndex(windows).order("Where did Zelda go?", {1})[:2]) == {3, 7}


@pytest.mark.parametrize("forms", ["meeting meetings meet", "plan planned plans", "ship shipping", "copy copies"])
def test_the_forms_of_a_word_share_a_stem(forms):
    assert len({stem(word) for word in forms.split()}) == 1
