import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from dialogue_qa import main
from modeling_quisg.terminal import show_answer

ROOT = Path(__file__).parents[1]
STANDUP = str(ROOT / "examples/standup.txt")


@pytest.fixture(autouse=True)
def loaded_once(qa, monkeypatch):
    monkeypatch.setattr("modeling_quisg.commands._load", lambda folder: qa)


def printed_json(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_the_surest_file_answers_and_is_named(tmp_path, capsys):
    (tmp_path / "chat.txt").write_text("[09:30] Ana: The spare key is under the flowerpot.\n[09:31] Bo: Thanks.")
    (tmp_path / "questions.txt").write_bytes("Where is the spare key?\r\n\r\nWhat is Ana's salary?".encode("utf-16"))
    files = [STANDUP, str(tmp_path / "chat.txt")]
    assert (
        main(["ask", *files, "-q", "Who will book the room?", "--questions", str(tmp_path / "questions.txt"), "--json"])
        == 0
    )
    found = printed_json(capsys)
    assert [(result["file"], result["speaker"]) for result in found] == [
        (files[0], "Mei Lin"),
        (files[1], "Ana"),
        (None, None),
    ]
    main(["ask", *files, "-q", "Where is the spare key?"])
    assert f"said by Ana, at 09:30, in {files[1]}" in capsys.readouterr().out


def test_questions_and_messages_come_from_standard_input(capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("Who will book the room?\n\n"))
    main(["ask", STANDUP, "--json"])
    assert [result["answer"] for result in printed_json(capsys)] == ["Mei Lin"]
    monkeypatch.setattr(sys, "stdin", io.StringIO("How much is a new battery?\nHow long do I have to return a light?"))
    main(["reply", str(ROOT / "examples/returns.md"), "--json"])
    first, second = printed_json(capsys)
    assert first["grounding"] == "New battery | €15"
    assert "30 days" in second["grounding"]


def test_control_characters_do_not_reach_the_terminal():
    turn = {"speaker": "A\x1b[2J", "text": "x\x07 \x9b1m y\u202e z", "time": "\x1b]0;"}
    result = {"question": "\x1b", "answer": "\x9b1m", "score": 0.5, "turn": 0, "start": 3, "end": 6, **turn}
    shown = show_answer(result, [turn, turn], name_file=False, colour=False)
    assert all(line.isprintable() for line in shown.split("\n"))
    assert "x\ufffd [[\ufffd1m]] y" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ask", "missing.txt", "-q", "Who?"], "missing.txt: No such file or directory."),
        (["ask", STANDUP, "-q", " "], "`question` is blank"),
        (["reply", str(ROOT), "-m", "hi"], "Is a directory"),
    ],
)
def test_bad_input_gets_one_line_and_a_failing_status(capsys, arguments, message):
    assert main(arguments) == 1
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n"), message in output.err) == ("", 1, True)


def test_help_does_not_import_torch():
    script = "import sys, dialogue_qa; sys.modules['torch'] = None; dialogue_qa.main(['ask', '--help'])"
    assert "--question" in subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
