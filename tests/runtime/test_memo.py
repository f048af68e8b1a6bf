import numpy as np

from oddspot.runtime.memo import Memo


def adding(amount, calls):
    def encoder(arrays):
        calls.append(arrays["pixels"].flat[0])
        return {"tokens": arrays["pixels"] + amount}

    return encoder


def picture(value, shape=(2, 4)):
    """Its answer takes 32 bytes."""
    return {"pixels": np.full(shape, value, np.float32)}


def test_a_picture_is_known_by_its_values_and_shape():
    encoder = Memo(1000).wrap(adding(1, calls := []))
    refilled = picture(1)
    encoder(refilled)
    refilled["pixels"][:] = 2
    assert encoder(refilled)["tokens"].max() == 3
    assert encoder(picture(1))["tokens"].max() == 2
    assert encoder(picture(1, (4, 2)))["tokens"].shape == (4, 2)
    assert calls == [1, 2, 1]


def test_encoders_never_get_each_others_answers_even_when_one_replaces_another():
    memo = Memo(10_000)
    assert [memo.wrap(adding(amount, []))(picture(0))["tokens"].max() for amount in range(20)] == list(range(20))


def test_encoders_share_one_budget_and_the_oldest_answer_goes_first():
    memo, calls = Memo(64), []
    first, second = memo.wrap(adding(1, calls)), memo.wrap(adding(2, calls))
    for encoder, value in [(first, 1), (first, 2), (second, 3), (first, 2), (second, 3), (first, 1)]:
        encoder(picture(value))
    assert calls == [1, 2, 3, 1]


def test_an_answer_past_the_whole_budget_is_given_but_not_kept():
    encoder = Memo(31).wrap(adding(1, calls := []))
    assert [encoder(picture(5))["tokens"].max() for _ in range(2)] == [6, 6]
    assert calls == [5, 5]
