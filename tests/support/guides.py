"""Takes the commands out of the README and the guides, and runs them as a reader would.

A block marked `sh` holds commands. One marked `console` holds commands after a `$`, each with what
it prints, in which `...` stands for what is left out. A command must succeed, unless it ends with
the comment `# exits with N`.
"""

import re
import shutil
from typing import NamedTuple

from harness import ROOT

GUIDES = """install planning find sweep estimate quotas memory oom-testing python simulator
    troubleshooting""".split()
PAGES = ["README.md", *(f"docs/{name}.md" for name in GUIDES)]

# The only commands that are not run, and why.
NOT_RUN = {
    r"sudo ": "needs root",
    r"pip install ": "tests/install does this",
    r"make ": "tests/install does this; here, the target need only exist",
}

# What differs from run to run: times, PIDs, and how far a trial got before it was stopped.
VARYING = "|".join(
    [
        r"\d+\.\d+ ?s\b(?! a step)( \(\d+:\d+:\d+\))?",
        r"(?<=\[)\d+(?=\])",
        r"(?<=GiB) +\d+(?= )",
        r"(?<=\): it ).*(?= and \d+ did not fit)",
    ]
)


class Command(NamedTuple):
    line: str
    shown: list[str]

    @property
    def code(self):
        said = re.search(r"# exits with (\d+)$", self.line)
        return int(said[1]) if said else 0

    @property
    def shows_pytorch(self):
        """Whether its output is shown, and only the real program prints that."""
        return bool(self.shown and re.search(r"\b(python|pytest)\b", self.line))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def commands(page):
    found = []
    text = (ROOT / page).read_text()
    for language, block in re.findall(r"^```(sh|console)\n(.*?)^```", text, re.S | re.M):
        for line in block.replace("\\\n", "").splitlines():
            if language == "console" and not line.startswith("$ "):
                found[-1].shown.append(line)
            elif line:
                found.append(Command(line.removeprefix("$ "), []))
    return found


def runnable(page):
    return [one for one in commands(page) if not re.match("|".join(NOT_RUN), one.line)]


def script(chosen):
    """One shell runs them all, since they share variables. Each leaves its output in a file."""
    # Side by side, which sizes are tried would depend on which trial ends first.
    lines = [re.sub(r"bsguard (find|sweep) ", r"\g<0>--jobs 1 ", one.line) for one in chosen]
    # No case may count as a hang because the machine is busy.
    lines = [line.replace("bsguard torture ", "bsguard torture --timeout 20m ") for line in lines]
    return "".join(
        f"{{ {line}\n}} >printed-{at} 2>&1; echo $? >code-{at}\n" for at, line in enumerate(lines)
    )


def results(folder, chosen):
    """Each command, with the exit code and output that the script left."""
    for at, one in enumerate(chosen):
        code = folder / f"code-{at}"
        printed = (folder / f"printed-{at}").read_text()
        yield one, int(code.read_text()) if code.exists() else None, printed


def check(command, code, printed):
    assert code == command.code, f"{command.line}\n{printed}"
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in (re.sub(VARYING, "", line) for line in command.shown)
    )
    if pattern:
        assert re.fullmatch(pattern, re.sub(VARYING, "", printed)), f"{command.line}\n{printed}"


def copy_examples(folder):
    for name in "train.py", "retry.py":
        shutil.copy(ROOT / "examples" / name, folder)
    shutil.copytree(ROOT / "examples/pytest_oom", folder / "pytest_oom")


def write_program(path, lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{lines}\n")
    path.chmod(0o755)
