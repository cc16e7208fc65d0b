"""The page, in headless Chromium. Set CHROMIUM to the browser's path if it is not on PATH."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from test_checkpoints import QUISG

from dialogue_qa import main
from modeling_quisg import demo, page_html

EXAMPLES = Path(__file__).parents[1] / "examples"
CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
MARKUP = "<img src=x onerror=document.title='ran'> **bold** ${6*7} {{value}} `x` @children &amp;"
expect.set_options(timeout=120_000)  # the first answer loads the model


@pytest.fixture(scope="module")
def served(qa):
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    server = demo.launch(qa)
    with sync_playwright() as playwright:
        yield server, playwright.chromium.launch(executable_path=CHROMIUM)
    server.close()


@pytest.fixture
def page(served):
    server, browser = served
    page, elsewhere = browser.new_page(viewport={"width": 1150, "height": 560}), []
    page.route(
        lambda url: urlsplit(url).hostname != "127.0.0.1", lambda r: (elsewhere.append(r.request.url), r.abort())
    )
    page.goto(server.local_url)
    yield page
    page.close()
    assert not elsewhere


def drop(page, box, path, shown):
    page.locator(f"#{box} input[type=file]").set_input_files(path)
    expect(page.locator(f"#{shown} :is(.text-box, .fault)")).to_be_visible()


def send(page, box, text):
    page.locator(f"#{box} :is(input, textarea)").fill(text)
    page.keyboard.press("Enter")


def test_it_is_served_on_loopback_without_analytics(served):
    server, _ = served
    assert {own.getsockname()[0] for own in server.server.servers[0].sockets} == {"127.0.0.1"}
    assert (server.analytics_enabled, server.share) == (False, False)


def test_the_answer_and_the_key_utterances_are_marked(page, tmp_path):
    send(page, "question", "Who?")
    expect(page.locator("#answer")).to_contain_text("Drop in a transcript first.")
    drop(page, "transcript", EXAMPLES / "standup.txt", "conversation")
    send(page, "question", "Why do orders fail?")
    expect(page.locator("#answer .answer")).to_contain_text("payment token expires")
    expect(page.locator("#conversation .key mark")).to_contain_text("payment token expires")
    page.screenshot(path=tmp_path / "ask.png")
    send(page, "question", "Who will book the room?")
    expect(page.locator("#conversation mark")).to_have_text("Mei Lin")
    send(page, "question", "What is Priya's salary?")
    expect(page.locator("#answer .answer")).to_have_text("The conversation does not say.")
    expect(page.locator("#conversation mark")).to_have_count(0)


def test_a_reply_marks_its_grounding_and_the_message_stays_text(page, tmp_path):
    page.get_by_role("tab", name="Chat with a document").click()
    drop(page, "help-document", EXAMPLES / "returns.md", "document")
    send(page, "message", "How much is a new battery?")
    expect(page.locator("#document mark")).to_have_text("New battery | €15")
    expect(page.locator("#chat .agent")).to_contain_text("€15")
    page.screenshot(path=tmp_path / "reply.png")
    send(page, "message", MARKUP)
    expect(page.locator("#chat .user").last).to_have_text(MARKUP)


def test_a_transcript_stays_text(page, tmp_path):
    (tmp_path / "chat.txt").write_text(f"Ana: {MARKUP}\nBo: Fine.\n")
    drop(page, "transcript", tmp_path / "chat.txt", "conversation")
    expect(page.locator("#conversation .turn").first).to_have_text(f"Ana: {MARKUP}")
    assert (page.title(), page.locator("#conversation img").count()) == ("dialogue-qa", 0)


def test_a_bad_file_is_named_with_its_cause(page, tmp_path):
    (tmp_path / "noise.txt").write_bytes(bytes(range(32)) * 9)
    drop(page, "transcript", tmp_path / "noise.txt", "conversation")
    expect(page.locator("#conversation")).to_have_text("noise.txt: it is binary: not text, DOCX or PDF.")


def test_a_long_conversation_shows_the_answer_and_says_what_is_left_out():
    turns = [{"speaker": "Ana", "text": f"turn {i}", "time": None} for i in range(9000)]
    html = page_html.conversation(turns, {"answer": "5000", "turn": 5000, "start": 5, "end": 9, "evidence": []})
    assert "turn <mark>5000</mark>" in html
    assert "4,960 turns not shown" in html and "3,960 turns not shown" in html


def test_the_command_serves_behind_a_proxy_setting_and_leaves_no_upload(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as proxy:  # never answers
        environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        environment |= {"TMPDIR": str(tmp_path), "http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}"}
        command = [sys.executable, "-m", "modeling_quisg", "demo", "--model", str(QUISG)]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
            try:
                address = server.stdout.readline().split()[1].decode()
                httpx.post(f"{address}gradio_api/upload", files={"files": ("mine.txt", b"A: x")}, trust_env=False)
                assert list(tmp_path.rglob("mine.txt"))
            finally:
                server.terminate()
            assert (server.wait(60), server.stderr.read()) == (130, b"")
    assert not list(tmp_path.rglob("mine.txt"))


def test_a_port_in_use_gets_one_line(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["demo", "--port", str(taken.getsockname()[1])]) == 1
    assert "already in use" in capsys.readouterr().err


def test_an_answer_at_time_zero_says_when():
    assert "50% sure, said by Ana, at 0<" in page_html.answer(
        {"answer": "x", "score": 0.5, "speaker": "Ana", "time": 0}
    )
