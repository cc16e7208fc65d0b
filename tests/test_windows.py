import pytest
from hypothesis import given
from hypothesis import strategies as st

from modeling_quisg.windows import Piece, cut_windows


@given(
    st.lists(st.tuples(st.integers(0, 150), st.integers(0, 6)), max_size=20), st.integers(30, 80), st.integers(1, 20)
)
def test_windows_fit_and_hold_every_span_up_to_the_overlap(turns, size, overlap):
    lengths, overheads = [length for length, _ in turns], [overhead for _, overhead in turns]
    windows = cut_windows(lengths, overheads, size, overlap)
    for window in windows:
        assert 0 < sum(piece.end - piece.start + overheads[piece.turn] for piece in window) <= size
        assert [piece.turn for piece in window] == sorted({piece.turn for piece in window})
    pieces = {piece for window in windows for piece in window}
    for turn, length in enumerate(lengths):
        own = [piece for piece in pieces if piece.turn == turn]
        assert all(any(p.start <= i and min(i + overlap, length) <= p.end for p in own) for i in range(length))
        if 0 < length <= size - overheads[turn]:
            assert own == [Piece(turn, 0, length)]


def test_a_window_repeats_the_closing_turns_of_the_last():
    windows = cut_windows([4] * 6, [1] * 6, size=20, overlap=10)
    assert [[piece.turn for piece in window] for window in windows] == [[0, 1, 2, 3], [2, 3, 4, 5]]


def test_an_overlap_as_long_as_the_window_is_refused():
    with pytest.raises(ValueError, match="must exceed the overlap"):
        cut_windows([100], [0], size=20, overlap=20)
