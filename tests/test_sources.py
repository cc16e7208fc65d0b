import gzip
import hashlib
import json

import datasets
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import PAGE, PICNIC, QUESTIONS, write_questions

from modeling_quisg.dialogue import Turn, as_turns
from modeling_quisg.document import Document
from modeling_quisg.training import grounded_formats, question_set
from modeling_quisg.training.examples import Answer, Example
from modeling_quisg.training.files import PUBLIC
from modeling_quisg.training.sources import Source, load_examples, with_sound_labels


def load(path, content=None, **options):
    if content is not None:
        path.write_text(json.dumps(content))
    source = Source(str(path), **options)
    return with_sound_labels(load_examples(source, "train"), source, skip_bad_labels=False)


def test_friendsqa_word_ranges_notes_and_speakers(tmp_path):
    lines = [(["#NOTE#"], "[ A park . ]"), (["Ana", "Bo"], "We do n't need cake , cake !")]
    answers = [
        {"answer_text": "cake !", "utterance_id": 1, "inner_start": 6, "inner_end": 7, "is_speaker": False},
        {"answer_text": "Ana", "utterance_id": 1, "inner_start": -1, "inner_end": -1, "is_speaker": True},
    ]
    scene = {
        "utterances:": [{"speakers": speakers, "utterance": text} for speakers, text in lines],
        "qas": [{"id": "q", "question": "What ?", "answers": answers}],
    }
    (example,) = load(tmp_path / "f.json", {"data": [{"paragraphs": [scene]}]})
    assert example.turns == [Turn(None, "[ A park . ]"), Turn("Ana & Bo", "We do n't need cake , cake !")]
    assert example.answers == [Answer("cake !", 1, 22), Answer("Ana", 1, None)]


def test_a_file_can_add_questions_to_friendsqa_s_training_scenes(tmp_path, monkeypatch):
    scene = {"utterances:": [{"speakers": ["Ana"], "utterance": "We need cake ."}], "qas": []}
    (tmp_path / "scenes.json").write_text(json.dumps({"data": [{"title": "s1", "paragraphs": [scene]}]}))
    monkeypatch.setitem(PUBLIC, "friendsqa", (f"{tmp_path}/", {"train": ("scenes.json", None)}))
    questions = [{"question": "What is missing ?", "answers": [{"text": "cake", "turn": 0}]}]
    (example,) = load(tmp_path / "more.json", {"friendsqa_questions": {"s1": questions}})
    assert (example.turns, example.answers) == ([Turn("Ana", "We need cake .")], [Answer("cake", 0, 8)])
    with pytest.raises(ValueError, match="no training scene 's2'"):
        load(tmp_path / "more.json", {"friendsqa_questions": {"s2": questions}})


MOLWENI = {
    "edus": [{"speaker": "Ana", "text": "hi"}, {"speaker": "Bo", "text": "try URL now"}],
    "context": "ana: hi bo: try url now",
    "qas": [
        {"id": "span", "question": "What?", "answers": [{"text": " url", "answer_start": 15}]},
        {"id": "speaker", "question": "Who?", "answers": [{"text": "bo", "answer_start": 8}]},
        {"id": "none", "question": "Why?", "answers": [], "plausible_answers": [{"text": "hi", "answer_start": 5}]},
    ],
}


def test_molweni_offsets_land_in_turns(tmp_path):
    examples = load(tmp_path / "m.json", {"data": {"dialogues": [MOLWENI]}})
    assert [example.answers for example in examples] == [[Answer("url", 1, 4)], [Answer("bo", 1, None)], []]


def test_a_public_set_is_found_by_name_and_checked(tmp_path, monkeypatch):
    content = json.dumps({"data": {"dialogues": [MOLWENI]}}).encode()
    (tmp_path / "molweni").mkdir()
    (tmp_path / "molweni/dev.json.gz").write_bytes(gzip.compress(content))
    with pytest.raises(ValueError, match="SHA-256 differs"):
        load_examples(Source("molweni"), "dev", str(tmp_path))
    files = {"dev": ("dev.json", hashlib.sha256(content).hexdigest())}
    monkeypatch.setitem(PUBLIC, "molweni", (f"{tmp_path}/elsewhere-", files))
    assert [example.id for example in load_examples(Source("molweni-a"), "dev", str(tmp_path))] == ["span", "speaker"]
    (tmp_path / "elsewhere-dev.json").write_bytes(content)
    assert len(load_examples(Source("molweni"), "dev")) == 3


def test_squad_reads_the_same_nested_flat_and_from_datasets(tmp_path):
    question = {"id": "q", "question": "When?"}
    nested = {"context": "At noon.", "qas": [{**question, "answers": [{"text": "noon", "answer_start": 3}]}]}
    flat = {"context": "At noon.", **question, "answers": {"text": ["noon"], "answer_start": [3]}}
    expected = load(tmp_path / "nested.json", {"data": [{"paragraphs": [nested]}]})
    assert expected[0].answers == [Answer("noon", 0, 3)]
    datasets.Dataset.from_list([flat]).to_parquet(tmp_path / "flat.parquet")
    datasets.Dataset.from_list([flat]).save_to_disk(str(tmp_path / "saved"))
    assert load(tmp_path / "flat.json", [flat]) == load(tmp_path / "flat.jsonl", flat) == expected
    assert load(tmp_path / "flat.parquet") == load(tmp_path / "saved") == expected


@pytest.mark.parametrize("name", ["own.json", "own.jsonl"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_read_the_same_however_they_were_saved(tmp_path, name, encoding):
    record = {"dialogue": "Inés: often at ten", "question": "When?", "answers": [{"text": "ten", "turn": 0}]}
    (tmp_path / name).write_bytes((json.dumps(record, ensure_ascii=False) + "\r\n\r\n").encode(encoding))
    (example,) = load(tmp_path / name)
    assert (example.turns, example.answers) == ([Turn("Inés", "often at ten")], [Answer("ten", 0, 9)])


@pytest.mark.parametrize(
    "answer",
    [
        {"text": "pie", "turn": 3},
        {"text": "cake", "turn": 9},
        {"text": "cake", "turn": 3, "start": -1},
        {"text": "cake", "turn": 3, "start": 2},
        {"text": "Bo", "turn": 3, "is_speaker": True},
        {"text": "", "turn": 3},
    ],
)
def test_a_label_that_does_not_match_is_named(tmp_path, caplog, answer):
    path = write_questions(
        tmp_path / "q.json", [*QUESTIONS, {"id": "bad-one", "question": "What?", "answers": [answer]}]
    )
    with pytest.raises(ValueError, match=r"1 labels.*\n  bad-one: "):
        load(path)
    source = Source(path)
    kept = with_sound_labels(load_examples(source, "train"), source, skip_bad_labels=True)
    assert [example.id for example in kept] == [question["id"] for question in QUESTIONS]
    assert "bad-one" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not a JSON file"),
        ('{"rows": []}', "found the keys"),
        ("[]", "holds no questions"),
        ('[{"question": "Why?"}]', "record 0: it has none of the keys"),
        ('[{"context": "x"}]', "record 0: the key 'question' is missing"),
        (json.dumps([{"turns": PICNIC, "questions": QUESTIONS * 2}]), "used more than once"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, message):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(ValueError, match=rf"bad\.json.*{message}"):
        load(tmp_path / "bad.json")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"set_aside": 0.2}, "only to documents"), ({"limit": 0}, "at least 1"), ({"uncovered": 10}, "from 0 to 1")],
)
def test_an_option_that_cannot_apply_is_refused(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        load(write_questions(tmp_path / "q.json"), **options)


@given(st.randoms(use_true_random=False), st.integers(0, len(PICNIC) - 1))
def test_an_excerpt_of_a_dialogue_keeps_its_answer_in_place(rng, turn):
    turns = as_turns(PICNIC)
    excerpt = question_set.as_excerpt(Example("q", "What?", turns, [Answer(turns[turn].text, turn, 0)]), rng)
    (answer,) = excerpt.answers
    assert excerpt.turns[answer.turn] == turns[turn]
    assert answer.turn <= 2 and len(excerpt.turns) - answer.turn <= 3


@given(st.randoms(use_true_random=False), st.sampled_from(Document(PAGE).phrases))
def test_an_excerpt_of_a_document_keeps_its_passage_in_place(rng, span):
    example = grounded_formats.GroundedExample("t", [], Document(PAGE), span, "")
    excerpt = grounded_formats.as_excerpt(example, rng)
    assert excerpt.golds == example.golds
    assert excerpt.document.text in PAGE


@given(st.randoms(use_true_random=False))
def test_an_excerpt_of_a_document_has_at_most_four_sentences_on_each_side(rng):
    page = Document(" ".join(f"Rule {number} holds." for number in range(30)))
    excerpt = grounded_formats.as_excerpt(grounded_formats.GroundedExample("t", [], page, page.phrases[15], ""), rng)
    before, after = excerpt.document.text.split("Rule 15 holds.")
    assert before.count("Rule") <= 4 and after.count("Rule") <= 4
