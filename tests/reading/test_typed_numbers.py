import pytest

from evenhand import InputError, Settings
from evenhand.data.typed_numbers import typed_number, typed_numbers


@pytest.mark.parametrize(("typed", "meant"), [("0,05", 0.05), (" 5 ", 5), ("−1,5", -1.5), ("0,500", 0.5), (".5", 0.5)])
def test_a_number_is_read_as_meant(typed, meant):
    assert float(typed_number(typed)) == meant


@pytest.mark.parametrize("typed", ["1,000", "1.000,5", "5%", "nan", "1 000", "1_0", "007"])
def test_an_unclear_number_is_refused(typed):
    with pytest.raises(InputError):
        typed_number(typed)


@pytest.mark.parametrize("typed", ["0.5, 10, 100", "0.5 10 100", "0.5;10;100", "0.5,10,100", "0.5 , 10, 100,"])
def test_a_list_is_read_as_meant(typed):
    assert list(map(float, typed_numbers(typed))) == [0.5, 10, 100]


@pytest.mark.parametrize(
    "typed", ["0,5 1,000", "0,5", "1,000", "30,000,50,000", "1 000", "25,500, 45,500", "1,250,500"]
)
def test_an_unclear_list_is_refused(typed):
    with pytest.raises(InputError):
        typed_numbers(typed)


@pytest.mark.parametrize("values", [{"lambdas": ["1", "000"]}, {"bands": {"income": ["30", "000", "50", "000"]}}])
def test_thousands_in_a_flags_list_are_refused(values):
    with pytest.raises(InputError, match="no marks for thousands"):
        Settings.typed(**values)
