"""Write a tiny checkpoint of each kind in today's format, with its results: `python tests/make_checkpoints.py`.

Run it once for each new format version. Folders of released versions are never changed: every release must open them.
"""

import json
import tempfile
from pathlib import Path

from tiny import PAGE, PICNIC, flags, load_pipeline, make_base, write_pages, write_questions

from modeling_quisg import DialogueQAPipeline
from modeling_quisg.checkpoints import FORMAT_VERSION
from modeling_quisg.training import run_generation, run_qa

QUESTION = {"question": "What can Cy bring?", "dialogue": PICNIC}
REQUEST = {"dialogue": "user: What is the cost of rewiring?", "document": PAGE}
OPTIONS = {"hint_after_layer": 1, "prune_after_layer": 2, "pair_width": 6}
SELECTOR = OPTIONS | {"counted_phrases": 3, "sentence_cost": 0.1, "passage_temperature": 2.0}

if __name__ == "__main__":
    target = Path(__file__).parent / "checkpoints" / f"v{FORMAT_VERSION}"
    target.mkdir(parents=True)
    work = Path(tempfile.mkdtemp())
    roberta, electra, bart = (make_base(kind, work / kind) for kind in ("roberta", "electra", "bart"))
    pages = write_pages(work / "pages.json")
    common = {"do_train": True, "max_steps": 60, "learning_rate": 5e-3, "save_strategy": "no", "train_data": pages}
    qa = {"train_data": write_questions(work / "q.json"), "model_options": json.dumps(OPTIONS | {"graph_width": 12})}
    run_qa.main(flags(**common | qa, model_name_or_path=roberta, output_dir=work / "quisg"))
    for name, base in (("selector", roberta), ("second", electra)):
        selector = {"task": "selector", "model_name_or_path": base, "model_options": json.dumps(SELECTOR)}
        run_qa.main(flags(**common, **selector, output_dir=work / name))
    members = [work / "selector", work / "second"]
    run_qa.main(flags(ensemble_of=members, do_eval=True, eval_data=pages, output_dir=work / "ensemble"))
    run_generation.main(
        flags(**common, model_name_or_path=bart, selector=work / "ensemble", output_dir=work / "cascade")
    )

    expected = {}
    for kind in ("quisg", "selector", "ensemble", "cascade"):
        loaded = load_pipeline(work / kind)
        DialogueQAPipeline(loaded.model, loaded.tokenizer).save_pretrained(target / kind)
        for file in [*(target / kind).glob("*.py"), target / kind / "README.md"]:
            file.unlink()
        ask = (QUESTION if kind == "quisg" else REQUEST) | {"handle_impossible_answer": False}
        expected[kind] = {"ask": ask, "result": load_pipeline(target / kind)(**ask)}
    (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
