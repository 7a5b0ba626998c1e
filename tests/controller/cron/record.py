"""Records robfig/cron's answers to the corpus: `python tests/controller/cron/record.py ORACLE`.

ORACLE is a Go program, run with TZ=UTC. For each line {"source", "after"} it calls `cron.ParseStandard` of
v3.0.1 and prints {"error"}, or {"next"} with up to four successive results of `Next` in UTC. To add a case,
add a line with those two fields to schedules.jsonl, and record again.
"""

import json
import subprocess
import sys
from pathlib import Path

CORPUS = Path(__file__).with_name("schedules.jsonl")

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    questions = CORPUS.read_text()
    answers = subprocess.check_output([sys.argv[1]], input=questions, env={"TZ": "UTC"}, text=True)
    with CORPUS.open("w") as corpus:
        for question, answer in zip(questions.splitlines(), answers.splitlines(), strict=True):
            case = {key: value for key, value in json.loads(question).items() if key not in ("next", "error")}
            print(json.dumps(case | json.loads(answer)), file=corpus)
