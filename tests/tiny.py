"""Tiny random encoders with tokenizers of their own, and the conversations that the tests share."""

import json

import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForQuestionAnswering,
    AutoModelForSeq2SeqLM,
    PreTrainedTokenizerFast,
    pipeline,
)

from modeling_quisg import DialogueQAPipeline

PICNIC = [
    {"speaker": None, "text": "Ana and Bo sit in the park."},
    {"speaker": "Ana Ruiz", "text": "We need a room for Friday.", "time": "09:00"},
    {"speaker": "Bo", "text": "I will book the blue room. It costs 40 euros.", "time": "09:01"},
    {"speaker": "Cy", "text": "I can bring lemon cake.", "time": "09:02"},
    {"speaker": "Ana Ruiz", "text": "Great, we start at noon.", "time": "09:03"},
]
QUESTIONS = [
    {"id": "who", "question": "Who will book the room?", "answers": [{"text": "Bo", "turn": 2, "is_speaker": True}]},
    {"id": "cost", "question": "How much does the room cost?", "answers": [{"text": "40 euros", "turn": 2}]},
    {"id": "cake", "question": "What can Cy bring?", "answers": [{"text": "lemon cake", "turn": 3}]},
    {"id": "start", "question": "When does Ana start?", "answers": [{"text": "at noon", "turn": 4}]},
    {"id": "where", "question": "Where do they sit?", "answers": [{"text": "in the park", "turn": 0}]},
    {"id": "paid", "question": "Who paid for the train?", "answers": []},
]
_SMALL_TALK = [
    "It looks like rain again today.",
    "Yes, the sky has been grey all week.",
    "I hope it clears up soon.",
    "The wind was cold this morning.",
    "At least the garden is happy.",
]


PAGE = """Returns
You can return a lamp within 45 days. If the box is lost, use any sturdy one.
Repairs
- Rewiring costs €42.
- A new shade takes 8 days.
Contact
Write to care@example.com."""
SUPPORT = [  # request, reply, grounding
    ("How long can I return a lamp?", "You have 45 days.", "You can return a lamp within 45 days."),
    ("What is the cost of rewiring?", "It costs €42.", "Rewiring costs €42."),
    ("Where do I write?", "Please write to us.", "Write to care@example.com."),
    ("Do you sell any sofas here?", "Sorry, I do not know.", None),
]


def write_pages(path):
    dialogues = [
        [{"speaker": "user", "text": request}, {"speaker": "agent", "text": reply, "grounding": grounding}]
        for request, reply, grounding in SUPPORT
    ]
    path.write_text(json.dumps({"pages": [{"title": "Lamps", "text": PAGE, "dialogues": dialogues}]}))
    return str(path)


def flags(**values):
    """Command-line arguments for a quiet run on the CPU."""
    values = {"use_cpu": True, "disable_tqdm": True, "inference_dtype": "float32", **values}
    lists = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    return [str(part) for name, parts in lists.items() for part in (f"--{name}", *parts)]


def load_pipeline(folder):
    return pipeline("dialogue-qa", model=str(folder), pipeline_class=DialogueQAPipeline, dtype="float32", device="cpu")


def small_talk(turns):
    return [{"speaker": ("Ana", "Bo")[i % 2], "text": _SMALL_TALK[i % len(_SMALL_TALK)]} for i in range(turns)]


def write_questions(path, questions=QUESTIONS, turns=PICNIC):
    path.write_text(json.dumps({"dialogues": [{"turns": turns, "questions": questions}]}))
    return str(path)


def make_tokenizer(byte_level):
    texts = [f" {turn['speaker']}: {turn['text']}" for turn in PICNIC + small_talk(10)]
    texts += [f" {question['question']}" for question in QUESTIONS]
    texts += [f" user: agent: title: passage: {PAGE}", *(f" {request} {reply}" for request, reply, _ in SUPPORT)]
    if byte_level:
        names = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(
            special_tokens=list(names.values()), initial_alphabet=alphabet, show_progress=False
        )
        backend.train_from_iterator(texts, trainer)
        backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
        return PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token="</s>", **names)
    names = {"pad_token": "[PAD]", "cls_token": "[CLS]", "sep_token": "[SEP]", "unk_token": "[UNK]"}
    splitter = pre_tokenizers.BertPreTokenizer()
    words = sorted({word.lower() for text in texts for word, _ in splitter.pre_tokenize_str(text)})
    pieces = [*names.values(), *words, *(prefix + chr(code) for prefix in ("", "##") for code in range(33, 127))]
    backend = Tokenizer(
        models.WordPiece({piece: i for i, piece in enumerate(dict.fromkeys(pieces))}, unk_token="[UNK]")
    )
    backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(), splitter
    backend.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    return PreTrainedTokenizerFast(tokenizer_object=backend, **names)


def make_base(kind, folder):
    """RoBERTa comes with a QA head, like the default's base; the others are bare encoders."""
    torch.manual_seed(0)
    tokenizer = make_tokenizer(byte_level=kind in ("roberta", "bart"))
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 48}
    extra = {"electra": {"embedding_size": 20}, "distilbert": {"hidden_dim": 48}}.get(kind, {})
    if kind == "bart":
        sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48}
        extra = {"encoder_attention_heads": 4, "decoder_attention_heads": 4, "init_std": 0.1, "dropout": 0.0}
    common = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id, "max_position_embeddings": 514}
    config = AutoConfig.for_model(kind, initializer_range=0.1, **common, **sizes, **extra)
    auto_class = {"roberta": AutoModelForQuestionAnswering, "bart": AutoModelForSeq2SeqLM}.get(kind, AutoModel)
    model = auto_class.from_config(config)
    if kind == "bart":  # settings of the kind that summarisation checkpoints bring
        model.generation_config.update(min_length=56, max_length=60, no_repeat_ngram_size=1)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
