from hypothesis import example, given
from hypothesis import strategies as st

from tally_schema.reading import read_value
from tally_schema.writing import to_yaml

LIKE_OTHER_TYPES = st.text("yYnN01789xXoObeE+-._:~<= \n", max_size=6)


@given(st.lists(LIKE_OTHER_TYPES | st.text()))
@example(["y", "N", "1e3", "0o17", "0X1F", "+.5", "09", ".inf", "", "<<", "a\n b \n\n"])
def test_any_text_reads_back_as_it_was(texts):
    value = {"values": texts, "keys": dict.fromkeys(texts, 1)}
    assert read_value(to_yaml(value)) == value


def test_a_script_is_shown_as_its_lines():
    assert to_yaml({"source": "a\nb\n"}) == "source: |\n  a\n  b\n"
