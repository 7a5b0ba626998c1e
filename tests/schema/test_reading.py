import codecs
import json
import random

import pytest

from tally_schema.reading import NotAnObject, Unreadable, read_bytes, read_file, read_value
from tally_schema.reading.documents import MAX_BYTES

MANIFEST = """\
# Grüße
kind: Workflow
spec:
  templates:
  - name: main
    script:
      source: |
        echo one
        echo two
"""
BODY = {
    "kind": "Workflow",
    "spec": {"templates": [{"name": "main", "script": {"source": "echo one\necho two\n"}}]},
}


def read(text):
    return read_bytes(text.encode() if isinstance(text, str) else text, "m.yaml")


def refusal(text):
    with pytest.raises(Unreadable) as caught:
        read(text)
    return str(caught.value)


@pytest.mark.parametrize(
    ("written", "value"),
    {
        "yes": True,
        "y": True,
        "Off": False,
        "yEs": "yEs",
        "'no'": "no",
        "~": None,
        "": None,
        "010": 8,
        "08": 8,
        "0o17": 15,
        "-0x1F": -31,
        "0b11": 3,
        "1_000": 1000,
        "._1": "._1",
        "1e3": 1000,
        "1.0": 1,
        "1.10": 1.1,
        ".5": 0.5,
        "1.2.3": "1.2.3",
        "1e999": "1e999",
        "1:30": "1:30",
        "2026-01-31": "2026-01-31",
        "2026-01-31T10:00:00Z": "2026-01-31T10:00:00Z",
        "18446744073709551615": 18446744073709551615,
        "=": "=",
        "!!str 010": "010",
        "!!int '12'": 12,
        "!!binary aGk=": "hi",
        "!!python/name:os.system x": "x",
    }.items(),
)
def test_scalars_mean_what_they_mean_to_kubectl(written, value):
    assert json.dumps(read_value(f"a: {written}")) == json.dumps({"a": value})


def test_keys_become_strings():
    assert read_value("{1: a, on: b, 1.5: c}") == {"1": "a", "true": "b", "1.5": "c"}


@pytest.mark.parametrize(
    "data",
    [
        MANIFEST.encode(),
        MANIFEST.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + MANIFEST.encode(),
        codecs.BOM_UTF16_LE + MANIFEST.replace("\n", "\r\n").encode("utf-16-le"),
        codecs.BOM_UTF16_BE + MANIFEST.encode("utf-16-be"),
        MANIFEST.encode("utf-32"),
    ],
    ids=["plain", "crlf", "bom", "utf-16-le", "utf-16-be", "utf-32"],
)
def test_encodings_and_line_ends_change_neither_values_nor_lines(data):
    [document] = read(data)
    assert document.body == BODY
    assert document.line_of(("spec", "templates", 0, "script", "source")) == 7


def test_an_absent_field_has_the_line_of_what_should_hold_it():
    assert read(MANIFEST)[0].line_of(("spec", "templates", 0, "script", "image")) == 6


def test_empty_documents_are_dropped_and_lines_count_from_the_top_of_the_file():
    documents = read("---\n# none\n---\nkind: A\n...\n---\n\ufeffkind: B\n---\n")
    assert [(each.body, each.line_of(("kind",))) for each in documents] == [
        ({"kind": "A"}, 4),
        ({"kind": "B"}, 7),
    ]


def test_a_list_gives_its_items():
    text = "kind: List\nitems:\n- kind: A\n- kind: WorkflowList\n  apiVersion: v\n  items:\n  - spec: {}\n"
    first, second = read(text)
    assert (first.body, first.line_of(())) == ({"kind": "A"}, 3)
    assert second.body == {"apiVersion": "v", "kind": "Workflow", "spec": {}}
    assert second.line_of(("spec",)) == 7


def test_json_may_have_tabs_escaped_emoji_and_several_objects():
    first, second = read('{\n\t"a": "\\ud83d\\ude00 \\ud83d",\n\t"b": [1.0,\n"yes", null]\n}\n{"c": true}')
    assert first.body == {"a": "😀 \ufffd", "b": [1, "yes", None]}
    assert (first.line_of(("b", 1)), second.line_of(("c",))) == (4, 6)


def test_yaml_may_start_like_json():
    assert [each.body for each in read('{"a": yes}\n---\n{"b": 2,}')] == [{"a": True}, {"b": 2}]


def test_merges_apply_in_order_and_keep_their_anchors_lines():
    [document] = read("x: &x {a: 1, b: 1, c: 1}\nz: &z {c: 2, d: 2}\nm:\n  a: 0\n  <<: [*x, *z]\n  b: 3\n")
    assert document.body["m"] == {"a": 1, "b": 3, "c": 1, "d": 2}
    assert [document.line_of(("m", key)) for key in "bd"] == [6, 2]
    assert document.repeats == []


def test_editing_an_alias_leaves_its_anchor_alone():
    body = read("a: &x [1]\nb: *x")[0].body
    body["b"].append(2)
    assert body["a"] == [1]


def test_the_last_of_two_equal_keys_wins_and_the_loss_is_recorded():
    [document] = read("l:\n- a: 1\n  a: 2\n")
    assert document.body == {"l": [{"a": 2}]}
    assert [(each.path, each.line) for each in document.repeats] == [(("l", 0, "a"), 2)]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a:\n\tb: 1", 2, "spaces, not tabs"),
        ("a: 1\nb: 'open\nc: 2\n", 3, "starts on line 2"),
        ("a: 1\nvalue: {{item}}", 2, "put the value in quotes"),
        ("a: 1\nwhen: {{item}} == 1", 2, "in quotes"),
        ("a: 1\nb: *nowhere", 2, "no anchor"),
        ("a: &x 1\n---\nb: *x", 3, "no anchor"),
        ("a: &x [*x]", 1, "inside the value"),
        ("a: 1\n<<: 3", 2, "needs a mapping"),
        ("a: 1\nb: .inf", 2, "JSON cannot hold"),
        ("a: !!int x", 1, "not a valid !!int"),
        ("a: 1\nb: \x1b[2J", 2, "U+001B"),
        (b"a: 1\nb: Gr\xfc\xdfe", 2, "0xFC is not valid UTF-8"),
        ("a: 1".encode("utf-16-le"), 1, "no byte-order mark"),
        ('{"a": 1,\n"b": [}', 2, "not valid JSON"),
        ('{\n// note\n"a": 1}', 2, "JSON has no comments"),
        ('// note\n{\n"a": 1}', 1, "JSON has no comments"),
        ("```yaml\na: 1\n```", 1, "Markdown fence"),
        ("a:\xa01\nb: 2", 2, "line 1 has a no-break space"),
        ("a: 1\n---\n- 1", 3, "expected an object"),
    ],
)
def test_a_fault_names_its_file_line_and_cause(text, line, words):
    assert refusal(text).startswith(f"m.yaml:{line}: ")
    assert words in refusal(text)


def test_a_file_with_no_object_is_told_apart():
    with pytest.raises(NotAnObject):
        read("- just\n- a list\n")


def test_a_missing_file_is_one_sentence(tmp_path):
    with pytest.raises(Unreadable, match=r"gone\.yaml: cannot be read: No such file"):
        read_file(tmp_path / "gone.yaml")


def multiplying(first, levels, width):
    lines = [f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * width)}]" for n in range(levels)]
    return "\n".join([f"k0: &k0 {first}", *lines])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#" * (MAX_BYTES + 1), "limit of 8 MiB"),
        ("a: " + "[" * 1_000_000, "100 levels"),
        ('{"a":' * 1_000_000, "100 levels"),
        (multiplying("x", levels=200, width=1), "100 levels"),
        (multiplying("x", levels=30, width=10), "500,000 values"),
        (multiplying("x" * 100_000, levels=3, width=10), "16,777,216 characters"),
    ],
    ids=["size", "yaml nesting", "json nesting", "alias nesting", "alias count", "alias text"],
)
def test_input_beyond_a_limit_is_refused_with_the_limit(text, words):
    assert words in refusal(text)


def test_a_string_holds_one_value_or_none():
    assert read_value('{"containers": [{"name": "main"}]}') == read_value("containers:\n- name: main")
    assert read_value(" \n") is None
    with pytest.raises(Unreadable, match="line 3: expected one value"):
        read_value("a: 1\n---\nb: 2")


SPLINTERS = [
    *(each.encode() for each in "\t\n\r:-\"'{}[],#|>?!%&*\\\ufeff\x85"),
    *b"&a *a <<: --- ... !!int !!binary !%ff \\ud800 \\U0011ffff 1e999 0x NaN -Infinity \xff \x00".split(
        b" "
    ),
    b"9" * 5000,
]


@pytest.mark.parametrize("seed", range(4))
def test_damaged_files_give_json_values_or_a_located_error(seed):
    dice = random.Random(seed)
    outcomes = set()
    for _ in range(750):
        data = bytearray(
            dice.choice([MANIFEST, json.dumps(BODY, indent=1), multiplying("{a: b}", 2, 2)]), "utf8"
        )
        for _ in range(dice.randint(1, 4)):
            position = dice.randrange(len(data))
            data[position : position + dice.randint(0, 3)] = dice.choice(SPLINTERS)
        try:
            json.dumps(
                [each.body for each in read(bytes(data))], allow_nan=False, ensure_ascii=False
            ).encode()
            outcomes.add("read")
        except Unreadable as error:
            outcomes.add("refused" if error.line >= 1 and error.name == "m.yaml" else f"unlocated: {data}")
    assert outcomes == {"read", "refused"}
