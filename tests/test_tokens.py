import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import make_tokenizer

from modeling_quisg.tokens import TextEncoder

ENCODERS = [TextEncoder(make_tokenizer(byte_level)) for byte_level in (True, False)]
texts = st.lists(st.sampled_from([*" \n\t\u00a0.,()'$aé4東", "n't", "gon", " na", "👍🏽", "room", "</s>"])).map("".join)


def spans(encoder, text):
    (tokens,) = encoder.encode([text])
    starts, ends = (tokens.offsets[tokens.edges[:, side], side] for side in (0, 1))
    return {text[start:end] for start in starts for end in ends if start < end}


@given(texts, st.sampled_from(ENCODERS))
def test_offsets_cover_every_visible_character_in_order(text, encoder):
    (tokens,) = encoder.encode([text])
    covered = {index for start, end in tokens.offsets.tolist() for index in range(start, end)}
    assert covered >= {index for index, char in enumerate(text) if not char.isspace()}
    assert tokens.offsets[:, 0].tolist() == sorted(tokens.offsets[:, 0])


@given(texts, st.sampled_from(ENCODERS))
def test_spans_have_no_stray_space_and_no_half_emoji(text, encoder):
    for span in spans(encoder, text):
        assert span == span.strip()
        assert span.count("👍") == span.count("🏽")


@pytest.mark.parametrize("encoder", ENCODERS)
def test_pretokenised_text_reads_like_typed_text(encoder):
    spaced, typed = encoder.encode(
        ["I do n't  know , you 're gon na ( really ) !", "I don't know, you're gonna (really)!"]
    )
    assert spaced.ids.tolist() == typed.ids.tolist()


def test_spans_keep_words_and_numbers_whole():
    assert spans(ENCODERS[0], "version 4.2.") == {"version", "4.2", "version 4.2"}
    assert spans(ENCODERS[0], "do n't") == {"do n't"}
    assert "東京" in spans(ENCODERS[0], "東京です")


@pytest.mark.parametrize("encoder", ENCODERS)
def test_special_token_text_is_plain_text(encoder):
    (tokens,) = encoder.encode(["close it with </s> or [SEP] <s> [CLS]"])
    assert not {encoder.separator, *encoder.opening} & {*tokens.ids}


@pytest.mark.parametrize("whole", ["https://x.example/a-b?c=1", "WWW.x.example/a_b", "ana.li+2@mail.x-y.example"])
@pytest.mark.parametrize("after", ["", ".", ", "])
def test_part_of_a_link_or_an_address_is_no_span(whole, after):
    assert spans(ENCODERS[0], f"at {whole}{after}") == {"at", whole, f"at {whole}"}


def test_half_a_surrogate_pair_is_read():
    assert "room" in spans(ENCODERS[0], "\ud83d room")


def test_a_worker_s_copy_reads_special_token_text_as_text_too():
    own, copied = (x.encode(["a </s> <pad>"])[0] for x in (ENCODERS[0], pickle.loads(pickle.dumps(ENCODERS[0]))))
    assert copied.ids.tolist() == own.ids.tolist()
