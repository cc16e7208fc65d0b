"""The examples in the README and the docs."""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from test_checkpoints import CASCADE, QUISG
from test_publishing import run
from tiny import load_pipeline

from modeling_quisg.training import models, run_generation, run_qa

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if ">>>" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_the_examples_give_what_they_show(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    failed, attempted = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert attempted > failed == 0


def test_the_readme_s_first_command_answers():
    _, *arguments = shlex.split(blocks("README.md", "sh")[0].split("&&")[-1])
    printed = subprocess.check_output([sys.executable, "-m", "modeling_quisg", *arguments], cwd=ROOT, encoding="utf-8")
    assert re.sub(r"\d+%", "", printed).strip() == re.sub(r"\d+%", "", blocks("README.md", "text")[0]).strip()


def test_the_training_commands_run_on_the_files_shown(tmp_path, monkeypatch):
    questions, pages = blocks("docs/training.md", "json")
    for name, content in {"mine.json": questions, "mine_dev.json": questions, "pages.json": pages}.items():
        (tmp_path / name).write_text(content)
    monkeypatch.chdir(tmp_path)
    commands = "".join(blocks("docs/training.md", "sh")).replace("\\\n", "").splitlines()
    tiny_defaults = [QUISG, QUISG.parent / "selector", QUISG.parent / "selector", CASCADE]
    for command, default in zip(commands, tiny_defaults, strict=True):
        _, _, script, *arguments = shlex.split(command)
        monkeypatch.setattr(models, "DEFAULT_MODEL", str(default))
        {"run_qa.py": run_qa, "run_generation.py": run_generation}[script].main([*arguments, "--use_cpu"])
    assert load_pipeline("runs/mine")(question="Who?", dialogue="Bo: me", handle_impossible_answer=False)["answer"]
    assert len(load_pipeline("runs/cascade").model.selector.members) == 2


def test_the_publishing_examples_publish(hub, tmp_path):
    load_pipeline(QUISG).save_pretrained(tmp_path / "runs/mine")
    run("\n".join(blocks("docs/publishing.md", "python")), None, hub, tmp_path)
    assert {"model.safetensors", "modeling_qa.py"} <= hub.repos["your-name/dialogue-qa"]["files"].keys()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
