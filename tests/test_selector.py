import json
import random

import pytest
import torch
from tiny import PAGE, SUPPORT, load_pipeline
from transformers import AutoModel, AutoModelForQuestionAnswering

from modeling_quisg import DialogueQAPipeline, EnsembleForSpanSelection
from modeling_quisg.arguments import parse_call
from modeling_quisg.document import Document, Message
from modeling_quisg.meaning_hints import MeaningIndex
from modeling_quisg.phrases import cut_phrases
from modeling_quisg.saving import save_with_tokenizer
from modeling_quisg.training.grounded_formats import GroundedExample, with_neighbours, without_gold_section
from modeling_quisg.training.selector_set import SelectorSet, _KnownVectors, _texts_to_embed
from modeling_quisg.training.sources import Source, load_examples

ASK = {"dialogue": [{"role": "user", "content": SUPPORT[1][0]}], "document": PAGE}
LONG_PAGE = " ".join(f"Lamp {number} costs €{number}." for number in range(300))
FORCED = {"handle_impossible_answer": False}


def candidates(model, tokenizer, **changes):
    (reading,) = model.read(tokenizer, parse_call(**ASK | changes).requests)
    return {candidate.text: candidate.probability for candidate in reading.candidates}


@pytest.mark.parametrize("biaffine", [True, False])
@pytest.mark.parametrize("restrict", [True, False])
@torch.no_grad()
def test_the_loss_equals_brute_force_over_all_spans_of_all_windows(tiny_selector, biaffine, restrict):
    sizes = {"window_tokens": 88, "max_question_tokens": 24, "window_overlap": 16, "max_answer_len": 16}
    only_spans = {"null_loss_weight": 0.0, "no_answer_loss_weight": 0.0, "prune_after_layer": None}
    model, tokenizer = tiny_selector("electra", biaffine=biaffine, restrict_to_phrases=restrict, **sizes, **only_spans)
    inputs = model.prepare_inputs(tokenizer, **ASK | {"document": PAGE + "\n" + PAGE})
    head, edges = model.span_head, inputs["span_edges"]
    scores, sides = {}, [{}, {}]
    for row, padded in enumerate(model.reader(inputs).states):
        states = padded[: inputs["attention_mask"][row].sum()]
        logits = head.qa_outputs(states) - head.qa_outputs(states[0])
        for i in range(len(states)):
            for j in range(i, min(i + 16, len(states))):
                if edges[row, i, 0] and edges[row, j, 1]:
                    pair = head.pair_start(states[i]) @ head.pair_end(states[j]) / 6**0.5 if biaffine else 0
                    scores[row, i, j] = logits[i, 0] + logits[j, 1] + pair
                    sides[0][row, i], sides[1][row, j] = logits[i, 0], logits[j, 1]
    assert {row for row, _, _ in scores} == {0, 1}
    row, i, j = list(scores)[-3]
    gold = torch.full((2, 1, 2), -1)
    gold[row, 0] = torch.tensor([i, j])

    def cross_entropy(table, right):
        return torch.stack(list(table.values())).logsumexp(0) - table[right]

    independent = (cross_entropy(sides[0], (row, i)) + cross_entropy(sides[1], (row, j))) / 2
    expected = cross_entropy(scores, (row, i, j)) if biaffine else independent
    torch.testing.assert_close(model(**inputs, gold_spans=gold).loss, expected)


@pytest.mark.parametrize("restrict", [True, False])
def test_the_restriction_keeps_spans_to_phrase_edges_and_survives_saving(tiny_selector, tmp_path, restrict):
    model, tokenizer = tiny_selector(restrict_to_phrases=restrict)
    model.save_pretrained(tmp_path)
    found = DialogueQAPipeline(AutoModelForQuestionAnswering.from_pretrained(tmp_path), tokenizer)(
        **ASK, top_k=20, **FORCED
    )
    starts, ends = zip(*cut_phrases(PAGE), strict=True)
    assert all(PAGE[result["start"] : result["end"]] == result["grounding"] for result in found)
    assert all(result["start"] in starts and result["end"] in ends for result in found) == restrict


def test_the_n_best_list_is_distinct_and_sums_to_one_across_windows(tiny_selector):
    found = candidates(*tiny_selector(prune_after_layer=None), document=LONG_PAGE)
    assert len(found) == 20
    assert sum(found.values()) == pytest.approx(1)


def test_a_phrase_longer_than_any_answer_can_still_be_chosen(tiny_selector):
    text = "lamp " * 200 + "shade"
    assert list(candidates(*tiny_selector(), document=text, phrases=[(0, len(text))])) == [text]


def test_the_ensemble_averages_the_union_by_dev_f1_and_reloads(tiny_selector, tmp_path):
    members = [tiny_selector("roberta"), tiny_selector("electra")]
    first, second = (candidates(*member) for member in members)
    assert first.keys() != second.keys()
    expected = {text: 0.75 * first.get(text, 0) + 0.25 * second.get(text, 0) for text in first.keys() | second.keys()}
    EnsembleForSpanSelection.from_members(members, f1=[60, 20]).save_pretrained(tmp_path)
    ensemble = AutoModel.from_pretrained(tmp_path)
    assert candidates(ensemble, None) == pytest.approx(expected)
    (results,) = ensemble(**ensemble.prepare_inputs(members[0][1], **ASK), **FORCED).results
    assert results[0]["grounding"] == max(expected, key=expected.get)


@pytest.fixture
def doc2dial(tmp_path):
    """Forty versions of twenty pages, in the layout of the shared task."""
    text = "\n\nFees \nIf it is old , you pay $5. \n\nHours \nWe open at nine. We close at five. Ring first. "
    cuts = [0, 8, 23, 35, 44, 61, 79, len(text)]
    spans = {str(i): {"start_sp": cuts[i - 1], "end_sp": cuts[i]} for i in range(1, len(cuts))}
    said = [
        ("user", "What do I have to pay?", []),
        ("agent", "Five dollars.", ["3", "2"]),
        ("agent", "We open at nine.", ["5"]),
    ]
    turns = [
        {"turn_id": i, "role": role, "utterance": words, "references": [{"sp_id": span} for span in references]}
        for i, (role, words, references) in enumerate(said, start=1)
    ]
    titles = [f"Page {page}#{version}" for page in range(20) for version in (1, 2)]
    documents = {title: {"title": title, "doc_text": text, "spans": spans} for title in titles}
    dialogues = {title: [{"dial_id": title, "turns": turns}] for title in titles}
    (tmp_path / "doc2dial").mkdir()
    (tmp_path / "doc2dial/doc2dial_doc.json").write_text(json.dumps({"doc_data": {"dmv": documents}}))
    (tmp_path / "doc2dial/doc2dial_dial_train.json").write_text(json.dumps({"dial_data": {"dmv": dialogues}}))
    return lambda split, **options: load_examples(
        Source("doc2dial", set_aside=0.5, **options), split, str(tmp_path), True
    )


def test_doc2dial_trains_on_follow_ups_and_sets_whole_pages_aside(doc2dial):
    train, dev = doc2dial("train"), doc2dial("dev")
    assert [(e.id[-2:], e.golds) for e in train[:2]] == [
        ("_1", ["If it is old , you pay $5."]),
        ("_2", ["We open at nine."]),
    ]
    assert not any(example.follow_up for example in dev + doc2dial("train", follow_ups=False))
    assert len(train) // 2 + len(dev) == 40
    assert not {example.document.title for example in train} & {example.document.title for example in dev}


def test_an_uncovered_case_lacks_the_gold_section(doc2dial):
    example = without_gold_section(doc2dial("train")[0])
    phrases = [example.document.text[start:end] for start, end in example.document.phrases]
    assert (example.golds, phrases) == ([], ["Hours", "We open at nine.", "We close at five.", "Ring first."])
    dev = doc2dial("dev", uncovered=1)
    assert 2 * sum(not example.golds for example in dev) == len(dev)


def test_own_pages_name_their_agent_by_the_grounding_and_are_never_scored_where_trained(tmp_path):
    chat = [{"speaker": "Jo", "text": "Cost?"}, {"speaker": "Mia", "text": "€42", "grounding": "Rewiring costs €42."}]
    pages = [{"title": str(number), "text": PAGE, "dialogues": [chat]} for number in range(20)]
    (tmp_path / "pages.json").write_text(json.dumps(pages))
    train, test = (
        load_examples(Source("pages.json", set_aside=0.3), split, str(tmp_path), True) for split in ("train", "test")
    )
    assert sorted(int(example.document.title) for example in train + test) == list(range(20))


@pytest.mark.parametrize("own_phrases", [0, 1])
def test_gold_tokens_spell_the_passage(doc2dial, tiny_selector, own_phrases):
    model, tokenizer = tiny_selector()
    sets = [(Source("x", own_phrases=own_phrases), doc2dial("train"))]
    items = SelectorSet(sets, model.preprocessor(tokenizer), 0, model.device)
    (window,) = items[0]
    ((start, end),) = window["gold_spans"]
    assert tokenizer.decode(window["input_ids"][start : end + 1]) == " If it is old, you pay $5."


@pytest.fixture
def with_matcher(tiny_selector, bases):
    return tiny_selector(matcher_model=bases("bert"))


def test_meaning_hints_peak_at_the_sentence_that_says_the_same(with_matcher):
    document = Document(PAGE)
    hints = MeaningIndex(document, with_matcher[0].matcher).hints([Message(False, "A new shade takes 8 days.")])
    start, end = document.phrases[hints[:, 0].argmax()]
    assert (PAGE[start:end], hints[:, 0].max()) == ("A new shade takes 8 days.", pytest.approx(2, abs=1e-4))
    assert not hints[:, 4:].any()  # there is no earlier request, and no reply


def test_the_matcher_and_its_tokenizer_are_saved_with_the_selector(with_matcher, tmp_path):
    model, tokenizer = with_matcher
    save_with_tokenizer(model, tokenizer, tmp_path)
    config = json.loads((tmp_path / "config.json").read_text()) | {"matcher_model": "nowhere"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    ask = {"dialogue": "Where do I write? \ud83d", "document": PAGE, "handle_impossible_answer": False, "top_k": 3}
    assert load_pipeline(tmp_path)(**ask) == DialogueQAPipeline(model, tokenizer)(**ask)


def test_training_leaves_the_matcher_as_it_is(with_matcher):
    matcher = with_matcher[0].train().matcher
    assert not matcher.base.training and not any(weight.requires_grad for weight in matcher.parameters())


def test_a_widened_span_holds_the_gold_and_ends_at_phrase_edges():
    document = Document(PAGE)
    for gold in document.phrases:
        example = GroundedExample("1", [], document, gold, "")
        spans = {with_neighbours(example, random.Random(seed)).span for seed in range(20)}
        assert spans - {gold}
        starts, ends = zip(*document.phrases, strict=True)
        assert all(start in starts and end in ends and start <= gold[0] < gold[1] <= end for start, end in spans)


@torch.no_grad()
def test_both_ends_of_a_span_score_its_number_of_phrases(tiny_selector):
    model, tokenizer = tiny_selector(counted_phrases=3, prune_after_layer=None)
    model.count_head.weight.zero_()
    for from_start, from_end, count in (([0, 50, 0], [0, 0, 0], 2), ([0, 0, 0], [50, 0, 0], 1)):
        model.count_head.bias.copy_(torch.tensor(from_start + from_end))
        likely = [text for text, probability in candidates(model, tokenizer).items() if probability > 1e-9]
        assert {len(cut_phrases(text)) for text in likely} == {count}


def test_a_file_in_doc2dial_s_layout_is_about_its_documents_and_can_be_cut_to_domains(tmp_path):
    page = {"title": "Lamps", "doc_text": "Pay here.", "spans": {"1": {"start_sp": 0, "end_sp": 9}}}
    turns = [{"turn_id": 1, "role": "user", "utterance": "Where?"}]
    turns.append({"turn_id": 2, "role": "agent", "utterance": "Here.", "references": [{"sp_id": "1"}]})
    documents = {domain: {"p": page | {"domain": domain}} for domain in "ab"}
    dialogues = {domain: {"p": [{"dial_id": domain, "turns": turns}]} for domain in "ab"}
    (tmp_path / "doc2dial").mkdir()
    (tmp_path / "doc2dial/doc2dial_doc.json").write_text(json.dumps({"doc_data": documents}))
    (tmp_path / "mine.json").write_text(json.dumps({"dial_data": dialogues}))
    (tmp_path / "lost.json").write_text(json.dumps({"dial_data": {"a": {"q": []}}}))
    (example,) = load_examples(Source("mine.json", domains=["b"]), "train", str(tmp_path), grounded=True)
    assert (example.id, example.golds) == ("b_1", ["Pay here."])
    with pytest.raises(ValueError, match=r"`domains` \['c'\]"):
        load_examples(Source("mine.json", domains=["b", "c"]), "train", str(tmp_path), grounded=True)
    with pytest.raises(ValueError, match=r"^doc2dial has no document 'q'"):
        load_examples(Source("lost.json"), "train", str(tmp_path), grounded=True)


def test_vectors_made_ahead_for_a_gpu_run_are_the_matcher_s_own(with_matcher, doc2dial):
    matcher, texts = with_matcher[0].matcher, _texts_to_embed([(Source("x"), doc2dial("train"))])
    asked = [texts[-1], "A new shade takes 8 days.", texts[0]]
    torch.testing.assert_close(_KnownVectors(matcher, texts, torch.device("cpu"))(asked), matcher(asked))
