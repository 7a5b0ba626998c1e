"""JSON is read one workflow at a time, wherever the chunks end."""

import io
import json

import pytest

from tally_controller.importing import documents
from tally_schema.errors import BadInput

ITEMS = [{"kind": "Workflow", "n": 1234.5e30, "text": 'é"}]\\' * n, "items": None} for n in range(1, 30, 7)]
PLAIN = [{"kind": "Workflow", "n": 1234567, "spec": {"items": [1]}}] * 2


def read(text):
    return [each.content for each in documents.read_documents(io.StringIO(text), "in.json")]


@pytest.mark.parametrize("chunk", [1, 2, 3, 7, 50, 1 << 20])
def test_lists_arrays_and_objects_in_a_row(chunk, monkeypatch):
    monkeypatch.setattr(documents, "_CHUNK", chunk)
    listing = {"apiVersion": "v1", "items": ITEMS, "kind": "List", "metadata": {"resourceVersion": ""}}
    assert read(json.dumps(listing, indent=4)) == ITEMS
    assert read(json.dumps(ITEMS)) == ITEMS
    assert read("\n".join(map(json.dumps, PLAIN))) == PLAIN
    assert read('{"items": []} {"items": null} []') == []


def test_the_first_item_comes_before_the_rest_is_read():
    stream = io.StringIO(json.dumps({"items": [{"text": "x" * 100_000}] * 100}))
    next(documents.read_documents(stream, "in.json"))
    assert stream.tell() < len(stream.getvalue()) / 4


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (" ", "line 1: it is empty"),
        ("apiVersion: v1\nitems: []", "line 1: expected {.*-o json"),
        ('{"items": [{},\n{"a": "b', "line 2: it is malformed or cut short"),
        ('{"items": [{}\n\n', "line 3: it is cut short"),
        ('[{},\n{"a" 1' + " " * 100 + "}]", "line 2: Expecting ':'"),
        ("{1: 2}", "expected a key"),
        ("[" * 200_000, "nests too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_not_json_is_refused_with_its_line(text, complaint):
    with pytest.raises(BadInput, match=complaint):
        read(text)
