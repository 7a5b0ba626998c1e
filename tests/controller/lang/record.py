"""Records the Go libraries' answers to the corpus: `python tests/controller/lang/record.py ORACLE`.

docs/expressions.md describes the program that ORACLE must be. To add a case, add a line that holds
only its "source" to a file in corpus/, and record again.
"""

import json
import subprocess
import sys
from pathlib import Path

CORPUS = Path(__file__).parent / "corpus"


def record(oracle, path):
    variables = json.loads((CORPUS / "variables.json").read_text("utf-8"))
    cases = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    questions = [
        json.dumps({"kind": path.stem, "source": case["source"], "variables": variables}) for case in cases
    ]
    reply = subprocess.run(
        [oracle],
        input="\n".join(questions).encode() + b"\n",
        stdout=subprocess.PIPE,
        env={"TZ": "UTC"},
        check=True,
    )
    lines = []
    for case, line in zip(cases, reply.stdout.splitlines(), strict=True):
        answer = json.loads(line)
        if "error" in answer:
            answer = {"error": answer["error"].partition("\n")[0]}
        difference = {key: case[key] for key in ("ours", "because") if key in case}
        lines.append(json.dumps({"source": case["source"], **answer, **difference}) + "\n")
    path.write_text("".join(lines), "utf-8")
    return len(cases)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for corpus_file in sorted(CORPUS.glob("*.jsonl")):
        print(f"{corpus_file.name}: {record(sys.argv[1], corpus_file)} answers")
