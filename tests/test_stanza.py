"""stanza's own pipeline, with a tiny NER model trained here in place of its English one."""

import json
import sys

import pytest
import torch
from stanza.models import ner_tagger

from modeling_quisg import DialogueQAPipeline
from modeling_quisg.speakers import Roster, stanza_mentions

PEOPLE = {"Ana", "Bo", "Zed"}
SENTENCES = ["What did Ana tell Zed in Paris ?", "It rains .", "Then Bo leaves Paris ."]


@pytest.fixture(scope="module")
def stanza_options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stanza")
    tagged = [[{"text": word, "ner": "S-PERSON" if word in PEOPLE else "O"} for word in s.split()] for s in SENTENCES]
    (folder / "tagged.json").write_text(json.dumps(tagged))
    (folder / "resources.json").write_text(json.dumps({"en": {"lang_name": "English", "packages": {}}}))
    settings = {"train_file": folder / "tagged.json", "eval_file": folder / "tagged.json", "shorthand": "en_tiny"}
    settings |= {"save_dir": folder, "save_name": "ner.pt", "max_steps": 60, "eval_interval": 60, "optim": "adam"}
    settings |= {"lr": 0.02, "dropout": 0, "hidden_dim": 16, "char_hidden_dim": 16, "word_emb_dim": 16}
    ner_tagger.main(["--no_pretrain", *(str(part) for key, value in settings.items() for part in (f"--{key}", value))])
    saved = folder / "ner.pt"  # in an old format, which torch no longer opens with `weights_only`
    torch.save(torch.load(saved, weights_only=False), saved)
    return {
        "dir": str(folder),
        "download_method": None,
        "tokenize_pretokenized": True,
        "ner_model_path": str(folder / "ner.pt"),
        "ner_pretrain_path": "",
        "ner_forward_charlm_path": "",
        "ner_backward_charlm_path": "",
    }


def test_only_people_who_speak_are_mentions_in_any_sentence(stanza_options):
    roster, text = Roster(["Ana Ruiz", "Bo", "Paris"]), "\n".join(SENTENCES)
    found = stanza_mentions(roster, text, stanza_options)
    assert [(text[m.start : m.end], m.person) for m in found] == [("Ana", 0), ("Bo", 1)]
    assert {mention.person for mention in roster.mentions(text)} == {0, 1, 2}


def test_the_model_builds_its_graph_from_stanza_s_mentions(tiny_model, tokenizer, stanza_options):
    model = tiny_model(speaker_matching="stanza", stanza_options=stanza_options)
    dialogue = [{"speaker": name, "text": "hi"} for name in ("Paris", "Ana", "Bo")]
    ask = {"question": SENTENCES[0], "dialogue": [*dialogue, {"speaker": None, "text": SENTENCES[2]}]}
    assert model.prepare_inputs(tokenizer, **ask)["mentions"][0, :, 2].tolist() == [1, 2]
    assert DialogueQAPipeline(model, tokenizer)(**ask, handle_impossible_answer=False)["answer"]


def test_a_missing_stanza_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "stanza", None)
    with pytest.raises(ImportError, match=r"\[ner\]"):
        stanza_mentions(Roster(["Ana"]), "Ana", {})
