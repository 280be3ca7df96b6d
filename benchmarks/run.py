"""Times whole processes in interleaved rounds, and prints a Markdown table.

python benchmarks/run.py [WORD...]   runs the cases whose group or title has one of the words

It imports nothing large itself, since a child's peak memory starts from its parent's.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from cases import CASES

HERE = Path(__file__).resolve().parent
FOLDER = Path(os.environ.get("BENCH_FOLDER", HERE.parent / ".bench"))
SECONDS_PER_CASE = float(os.environ.get("BENCH_SECONDS", 10))
FEWEST_ROUNDS, MOST_ROUNDS = 3, 41


def measure(command):
    started = time.perf_counter()
    with open("stdout", "w") as output, open("stderr", "w") as errors:
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{Path('stderr').read_text()}")
    return time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def commands(case):
    names = ", ".join(set(re.findall(r"(\w+)\(", case.api)) - {"to_dict"})
    yield [Path(sys.executable).with_name("mlp-eval"), *case.command.split()]
    yield [sys.executable, "-c", f"from mlp_eval import {names}\n{case.api}"]
    if case.rival == "floor":
        yield [sys.executable, "-c", "import numpy, click"]
    elif case.rival and case.rival.startswith("evaluate "):
        yield [Path(sys.executable).with_name("mlp-eval"), *case.rival.split()]
    elif case.rival:
        yield [sys.executable, HERE / "rivals.py", *case.rival.split()]


def run(case):
    inputs = [
        word
        for word in f"10000.idx {case.command} {case.rival}".split()
        if re.search(r"\.[a-z]", word) and "out." not in word
    ]
    measure([sys.executable, HERE / "inputs.py", *inputs])
    contenders = list(commands(case))
    warm_up = sum(measure(command)[0] for command in contenders)
    count = max(FEWEST_ROUNDS, min(MOST_ROUNDS, int(SECONDS_PER_CASE / warm_up)))
    rounds = [[measure(command) for command in contenders] for _ in range(count)]
    seconds = [[taken for taken, _ in each] for each in rounds]
    cells = [f"{median(column):.3f}" for column in zip(*seconds, strict=True)] + [""] * (not case.rival)
    ratios = [median(each[2] / each[at] for each in seconds) for at in (0, 1)] if case.rival else []
    cells += [f"{ratio:.2f}x" for ratio in ratios] or ["", ""]
    goal = f"{case.goal:.2f}x {'met' if ratios[0] >= case.goal else 'MISSED'}" if case.goal else ""
    peak = max(each[0][1] for each in rounds)
    print("|", " | ".join([case.title, *cells, goal, f"{peak:.0f}"]), "|", flush=True)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    if os.path.isdir(mirror := os.environ.get("MLP_EVAL_MIRROR", "")):
        os.environ["MLP_EVAL_MIRROR"] = os.path.abspath(mirror)
    os.chdir(FOLDER)
    print("| job | command s | API s | rival s | rival / command | rival / API | goal | peak MB |")
    print("|:--" + "|--:" * 7 + "|")
    for case in CASES:
        if not sys.argv[1:] or any(word in f"{case.group} {case.title}" for word in sys.argv[1:]):
            run(case)
