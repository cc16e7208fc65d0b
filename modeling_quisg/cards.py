"""Model cards: what every card says of a kind of model, and the card of a model made of several."""

from collections.abc import Sequence
from typing import Any

from huggingface_hub import ModelCard, ModelCardData

_ASK = 'qa(question="Who will book the room?", dialogue="Ana: We need a room.\\nBo: I\'ll book it.")'
_REPLY = (
    'qa(dialogue=[{"role": "user", "content": "Can I return a lamp?"}], document="Lamps can be returned for 45 days.")'
)
_EXTRACTIVE_LIMIT = (
    "An answer is a span of one turn, or a speaker. The model does not count, say yes or no, or combine turns."
)
_PASSAGE_LIMIT = "A passage is one stretch of the document, so a request that needs two distant parts gets one of them."
_REPLY_LIMIT = (
    "A reply's numbers, links, names and content words are checked against its sources. Its logic is not: it can still "
    "say yes for no, or drop a condition. Show the grounding beside it."
)
# model type: (name, what it does, calls, limits)
_KINDS = {
    "quisg": ("QuISG", "Answers questions about conversations (Li et al., 2023).", [_ASK], [_EXTRACTIVE_LIMIT]),
    "biaffine-selector": (
        "Span selector",
        "Finds the passage of a document that an agent's next turn rests on (Daheim et al., 2021).",
        [_REPLY],
        [_PASSAGE_LIMIT],
    ),
    "selector-ensemble": (
        "Ensemble of span selectors",
        "Averages several span selectors (Daheim et al., 2021).",
        [_REPLY],
        [_PASSAGE_LIMIT],
    ),
    "reply-cascade": (
        "Reply cascade",
        "Selects a passage of a help document, and writes an agent's next reply from it (Daheim et al., 2021).",
        [_REPLY],
        [_PASSAGE_LIMIT, _REPLY_LIMIT],
    ),
    "dialogue-qa-default": (
        "dialogue-qa",
        "Answers questions about conversations, and writes replies from help documents. Each part's card follows.",
        [_ASK, _REPLY],
        [],
    ),
}


def make_card(model_type: str, sections: Sequence[str] = (), **metadata: Any) -> str:
    """A card for that kind of model, with `sections` of Markdown after its limits."""
    name, summary, calls, limits = _KINDS[model_type]
    data = ModelCardData(
        model_name=name,
        library_name="transformers",
        pipeline_tag="question-answering",
        tags=["dialogue-qa"],
        **metadata,
    )
    usage = ['qa = pipeline("dialogue-qa", model=REPO_OR_FOLDER, trust_remote_code=True)', *calls]
    parts = [
        f"---\n{data.to_yaml()}\n---",
        f"# {name}\n\n{summary}",
        "```python\nfrom transformers import pipeline\n\n" + "\n".join(usage) + "\n```",
        *(["## Limits\n\n" + "\n".join(f"- {limit}" for limit in limits)] if limits else []),
        *sections,
    ]
    return "\n\n".join(parts) + "\n"


def join_cards(model_type: str, cards: Sequence[str]) -> str:
    """One card that holds the cards of a model's parts."""
    parsed: list[Any] = [ModelCard(card) for card in cards]
    return make_card(
        model_type,
        [card.text.strip() for card in parsed],
        base_model=sorted({card.data.base_model for card in parsed if card.data.base_model}) or None,
        eval_results=[result for card in parsed for result in card.data.eval_results or ()] or None,
    )
