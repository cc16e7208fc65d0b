"""Check what a caller passes, and turn each way of asking into the same requests."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from .dialogue import Turn, as_turns
from .document import as_document, as_history

_USAGE = (
    'qa(question="Who ...?", dialogue=turns), qa(question="...", context=text) or qa(dialogue=turns, document=text)'
)
INPUT_KEYS = ("question", "dialogue", "context", "document", "title", "phrases")
_MAX_REQUEST_CHARACTERS = 100_000
Form = Literal["dialogue", "context", "document"]


class Request(NamedTuple):
    """A question about turns (a `context` is one turn without a speaker), or a history to answer from a `Document`."""

    question: Any
    source: Any
    form: Form


class Call(NamedTuple):
    """The requests of a call, and the shape that its results take."""

    requests: Iterable[Request]
    shape: Literal["one", "list", "stream"]


def parse_call(inputs: Any = None, **named: Any) -> Call:
    """Read an input dict, several of them, or the same keys by name. Lists are checked whole before any work."""
    named = {key: value for key, value in named.items() if value is not None}
    if isinstance(inputs, str) and "question" not in named:
        inputs, named = None, {**named, "question": inputs}
    if inputs is not None and named:
        raise TypeError(f"Pass either input dicts or {sorted(named)} by name, not both. For example: {_USAGE}.")
    if inputs is None or isinstance(inputs, Mapping):
        return _parse_named(named if inputs is None else inputs)
    if not isinstance(inputs, Iterable) and not hasattr(inputs, "__getitem__"):
        raise TypeError(f"Expected an input dict or several, not {type(inputs).__name__}. For example: {_USAGE}.")
    return _several(inputs, inputs, "inputs[{}]: ", same_dialogue=isinstance(inputs, list | tuple))


def _parse_named(named: Mapping[str, Any]) -> Call:
    questions, contexts = named.get("question"), named.get("context")
    if isinstance(questions, str | bytes | Mapping) or not isinstance(questions, Iterable):
        return Call([_request(named)], "one")
    if isinstance(contexts, list | tuple):
        questions = list(questions)
        if len(questions) != len(contexts):
            raise ValueError(f"There are {len(questions)} questions and {len(contexts)} contexts. Pass one of each.")
        items: Iterable[Any] = (
            {**named, "question": q, "context": c} for q, c in zip(questions, contexts, strict=True)
        )
    else:
        items = ({**named, "question": question} for question in questions)
    return _several(questions, items, "question[{}]: ", same_dialogue=True)


def _several(given: Any, items: Iterable[Any], place: str, same_dialogue: bool) -> Call:
    """`same_dialogue`: one object is one dialogue. Not so in a stream, which may yield a growing list again."""

    def requests() -> Iterator[Request]:
        parsed: dict[int, Sequence[Turn]] = {}
        for index, item in enumerate(items):
            try:
                yield _request(item, parsed if same_dialogue else {})
            except (TypeError, ValueError) as error:
                raise type(error)(place.format(index) + str(error)) from None

    return Call(list(requests()), "list") if isinstance(given, list | tuple) else Call(requests(), "stream")


def _request(item: Any, parsed: dict[int, Sequence[Turn]] | None = None) -> Request:
    if not isinstance(item, Mapping):
        raise TypeError(f'An input must be a dict with "question" and "dialogue", not {type(item).__name__}.')
    question, dialogue, context, document = (item.get(key) for key in INPUT_KEYS[:4])
    if document is not None:
        if dialogue is None or question is not None or context is not None:
            raise ValueError("A `document` goes with a `dialogue` alone; the request is the dialogue's last turn.")
        source = as_document(document, item.get("title"), item.get("phrases"))
        history = as_history(dialogue)
        _refuse_long(history[-1].text, "The latest turn")
        return Request(history, source, "document")
    if question is None:
        raise ValueError(f"`question` is missing. For example: {_USAGE}.")
    if not isinstance(question, str):
        raise TypeError(f"`question` must be a string, not {type(question).__name__}.")
    _refuse_long(question, "`question`")
    if not question.strip():
        raise ValueError('`question` is blank. Pass a question such as "Who will book the room?".')
    if (dialogue is None) == (context is None):
        raise ValueError(f"Pass exactly one of `dialogue` and `context`: {_USAGE}.")
    if context is not None:
        if not isinstance(context, str):
            raise TypeError(f"`context` must be a string, not {type(context).__name__}. Pass turns as `dialogue`.")
        return Request(question, [Turn(None, context)], "context")
    parsed = {} if parsed is None else parsed
    if id(dialogue) not in parsed:
        parsed[id(dialogue)] = as_turns(dialogue)
    return Request(question, parsed[id(dialogue)], "dialogue")


def _refuse_long(request: str, name: str) -> None:
    """Each model has a limit in tokens. This is past them all, and spares the tokenising."""
    if len(request) > _MAX_REQUEST_CHARACTERS:
        raise ValueError(f"{name} has {len(request):,} characters, far past the limit. Pass a sentence or two.")


def require_form(requests: Iterable[Request], model: Any) -> Iterator[Request]:
    """Pass on the requests that the model serves, and refuse any other."""
    for request in requests:
        if request.form not in model.forms:
            wanted = (
                "`dialogue` and `document`" if "document" in model.forms else "`question` and `dialogue` or `context`"
            )
            raise ValueError(f"A {type(model).__name__} takes {wanted}. The default model serves both kinds of call.")
        yield request


def check_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, once each has a usable value."""
    wanted = {
        "top_k": (_is_count, "a whole number from 1"),
        "max_answer_len": (_is_count, "a whole number of tokens from 1"),
        "batch_size": (_is_count, "a whole number from 1"),
        "handle_impossible_answer": (lambda value: isinstance(value, bool), "True or False"),
        "read_all": (lambda value: isinstance(value, bool), "True or False"),
        "no_answer_threshold": (lambda value: isinstance(value, int | float) and 0 <= value <= 1, "from 0 to 1"),
    }
    for name, value in options.items():
        if name not in wanted:
            raise TypeError(f"Unknown argument `{name}`. The inputs are {INPUT_KEYS}, the options {tuple(wanted)}.")
        is_usable, description = wanted[name]
        if value is not None and not is_usable(value):
            raise ValueError(f"`{name}` must be {description}, not {value!r}.")
    return {name: value for name, value in options.items() if value is not None}


def _is_count(value: Any) -> bool:
    return hasattr(value, "__index__") and not isinstance(value, bool) and value >= 1
