import random

import pytest

from trigpoint.formats.tables import normal_id


def test_every_spelling_of_a_number_is_one_id():
    rng = random.Random(0)
    for number in [0, 10, 100, 1000, *(rng.randrange(10 ** rng.randrange(1, 15)) for _ in range(200))]:
        spellings = [number, float(number), f" {number}\t", f"00{number}", f"{number}.0", f"{number},0", f"+{number}"]
        assert {normal_id(spelling) for spelling in spellings} == {str(number)}


def test_long_numbers_lose_no_digit():
    assert normal_id(f"{2**63 + 1}.0") == normal_id(2**63 + 1) == str(2**63 + 1)


@pytest.mark.parametrize("text", ["sa_007", "0a1b", "1e3", "17.5", "1.0.0", "-3", "A b"])
def test_other_text_is_only_stripped(text):
    assert normal_id(f" {text} ") == text


@pytest.mark.parametrize("value", [None, True, 1.5, float("nan"), float("inf"), "", "  ", [1], {}])
def test_what_can_be_no_id(value):
    assert normal_id(value) is None


def test_a_thousands_separator_does_not_turn_one_id_into_another():
    """A spreadsheet may show id 2000 as 2,000, whose answer must not go to question 2."""
    assert normal_id("2,000") != normal_id(2)
