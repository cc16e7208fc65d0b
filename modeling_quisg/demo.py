"""`dialogue-qa demo`: a page that only this machine can open."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from . import page_html
from .readers import read_dialogue, read_document
from .readers.files import MAX_FILE_BYTES

_SHOW_THE_NEWS = """() => setTimeout(() => document.querySelectorAll(".text-box mark, .said:last-child").forEach(
    item => item.scrollIntoView({block: "nearest", container: "nearest"})), 100)"""


def launch(qa: Any, port: int | None = None) -> gr.Blocks:
    """Start serving the pipeline `qa` in the background. The result's `local_url` is the page's address."""
    with gr.Blocks(title="dialogue-qa", analytics_enabled=False) as page:
        with gr.Tab("Ask about a conversation"):
            _questions_tab(qa)
        with gr.Tab("Chat with a document"):
            _replies_tab(qa)
    # Gradio checks that the page is up by fetching it, which a proxy would fail.
    os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}"
    page.launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        ssr_mode=False,
        mcp_server=False,
        quiet=True,
        prevent_thread_lock=True,
        max_file_size=MAX_FILE_BYTES,
        footer_links=[],
        theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),  # none is fetched
        css=page_html.STYLE,
    )
    return page


def _opened(path: str | None, read: Callable[[str], Any], show: Callable[[Any], str]) -> tuple[Any, str]:
    """A file's content and its HTML, or else `None` and what is wrong with it."""
    try:
        return (content := read(path), show(content)) if path else (None, "")
    except ValueError as error:
        return None, page_html.fault(str(error).replace(str(path), Path(path or "").name))


def _questions_tab(qa: Any) -> None:
    held = gr.State()
    with gr.Row():
        with gr.Column(scale=2):
            file = gr.File(label="Transcript or chat export", elem_id="transcript", height=150)
            question = gr.Textbox(label="Question", submit_btn="Ask", elem_id="question", max_lines=1)
            answer = gr.HTML(elem_id="answer")
        with gr.Column(scale=3):
            shown = gr.HTML(elem_id="conversation")

    def load(path: str | None) -> tuple[Any, ...]:
        return *_opened(path, read_dialogue, page_html.conversation), ""

    def ask(turns: Any, text: str) -> tuple[Any, ...]:
        if not (turns and text.strip()):
            return page_html.fault("Type a question." if turns else "Drop in a transcript first."), gr.skip()
        try:
            result = qa(question=text, dialogue=turns)
        except (OSError, ValueError) as error:
            return page_html.fault(error), gr.skip()
        return page_html.answer(result), page_html.conversation(turns, result)

    file.change(load, file, [held, shown, answer])
    question.submit(ask, [held, question], [answer, shown], show_progress="minimal").then(None, js=_SHOW_THE_NEWS)


def _replies_tab(qa: Any) -> None:
    held, history = gr.State(), gr.State([])
    with gr.Row():
        with gr.Column(scale=2):
            file = gr.File(label="Help document", elem_id="help-document", height=150)
            chat = gr.HTML(elem_id="chat")
            message = gr.Textbox(label="Message", submit_btn="Send", elem_id="message", max_lines=1)
        with gr.Column(scale=3):
            shown = gr.HTML(elem_id="document")

    def load(path: str | None) -> tuple[Any, ...]:
        return *_opened(path, read_document, page_html.document), [], ""

    def reply(document: str | None, before: list[dict[str, Any]], text: str) -> dict[Any, Any]:
        if not (document and text.strip()):
            missing = "Type a message." if document else "Drop in a document first."
            return {chat: page_html.chat(before) + page_html.fault(missing)}
        asked = [*before, {"role": "user", "content": text}]
        try:
            result = qa(dialogue=asked, document=document)
        except (OSError, ValueError) as error:  # the first reply downloads its models
            return {chat: page_html.chat(before) + page_html.fault(error)}
        after = [*asked, {"role": "agent", "content": result["answer"], "score": result["score"]}]
        return {history: after, chat: page_html.chat(after), shown: page_html.document(document, result), message: ""}

    file.change(load, file, [held, shown, history, chat])
    sent = message.submit(reply, [held, history, message], [history, chat, shown, message], show_progress="minimal")
    sent.then(None, js=_SHOW_THE_NEWS)
