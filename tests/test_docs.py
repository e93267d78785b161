"""Every `lipwire ...` in the README and docs/ is held to account.

In a sentence, it must name a real command and real options. In a shell block it must also parse, and
either end in one of MARKS or be covered by the tests named below. Those run the command on files of their
own; what is checked here is that they exist, and spell out the command and each of its options.
"""

import ast
import re
import shlex

import pytest
import typer

from lipwire.cli.main import build_app
from support import ROOT

MARKS = ("# needs hardware", "# takes minutes")
WALK = "test_walk.py::test_from_an_empty_folder_to_a_subscriber"
KEYS = "test_project.py::test_a_project_on_the_network"
COVERED_BY = {
    "": ["test_help.py::test_completion_installs_for_bash"],
    "init": [WALK],
    "record": [WALK, "studio/test_record_command.py::test_filmed_takes_are_read_by_training"],
    "train": [WALK, "training/test_train_command.py"],
    "export": [WALK, "recognition/test_taught_commands.py"],
    "enrol": ["export/cli/test_enrol_command.py"],
    "inspect": [WALK],
    "evaluate": [WALK, "evaluation/test_evaluate.py"],
    "tune": [WALK, "evaluation/test_tune.py"],
    "compare": ["evaluation/test_compare.py"],
    "demo": ["daemon/test_daemon.py"],
    "serve": [WALK, "daemon/test_daemon.py", "daemon/test_recovery.py"],
    "subscribe": [WALK, "daemon/test_daemon.py", KEYS],
    "ctl": [WALK, "daemon/test_daemon.py"],
    "monitor": ["monitor/test_monitor.py"],
    "review": ["studio/test_review.py::test_each_answer_files_its_clip"],
    "recognize": ["expressions/test_watching.py"],
    "identify": ["speakers/test_voices.py"],
    "doctor": ["deploy/test_doctor.py"],
    "keys new": [KEYS],
    "keys allow": [KEYS],
    "service install": ["test_project.py::test_a_project_installs_as_a_service"],
    "bridge mqtt": ["bridges/mqtt/test_bridge.py"],
    "bridge actions": ["bridges/test_actions.py"],
    "wyoming": ["bridges/test_wyoming.py"],
    "parts": ["test_parts.py"],
    "parts add": ["test_parts.py"],
}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CLI = typer.main.get_command(build_app())
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_CALL = re.compile(r"""(?:^|[$&|;] +)(?:sudo )?(?:\S*/)?(?:lipwire|"\$\(which lipwire\)") ([^&|;>#]*)""")


def shell_lines(page):
    for language, block in _BLOCK.findall(page.read_text()):
        if language in ("", "sh", "bash", "console"):
            yield from map(str.strip, block.replace("\\\n", " ").splitlines())


def cases(find):
    return [pytest.param(*case, id=f"{page.name}: {case[0][:60]}") for page in PAGES for case in find(page)]


def calls(page):
    return [(call.strip(), line) for line in shell_lines(page) for call in _CALL.findall(line)]


def mentions(page):
    prose = _BLOCK.sub("", page.read_text())
    return [(call,) for call in dict.fromkeys(re.findall(r"`(?:sudo )?lipwire\s([^`]+)`", prose))]


def resolve(words):
    """The command's name, the command, and the arguments that are left."""
    command, depth = CLI, 0
    while words[depth:] and hasattr(command, "commands") and not words[depth].startswith("-"):
        assert words[depth] in command.commands, f"there is no command {words[depth]}"
        command, depth = command.commands[words[depth]], depth + 1
    return " ".join(words[:depth]), command, words[depth:]


def options_in(command, arguments):
    """For each option that is given, all its spellings."""
    known = {name: one.opts for one in command.params for name in (*one.opts, *one.secondary_opts)}
    given = [word.partition("=")[0] for word in arguments if re.match("--?[a-z]", word) and word != "--help"]
    assert set(given) <= set(known)
    return [{name, *known[name]} for name in given]


def words_in_tests(names):
    """The words of all the strings and names in those tests."""
    words = set()
    for name in names:
        file, _, function = name.partition("::")
        path = ROOT / "tests" / file
        trees = [ast.parse(one.read_text()) for one in (path, path.with_name("conftest.py")) if one.exists()]
        assert path.exists(), name
        if function:
            trees = [node for node in trees[0].body if getattr(node, "name", "") == function]
            assert trees, name
        for node in (node for tree in trees for node in ast.walk(tree)):
            text = node.value if isinstance(node, ast.Constant) else getattr(node, "id", "")
            words.update(re.split(r"[\s=]", text) if isinstance(text, str) else ())
    return words


@pytest.mark.parametrize(("call", "line"), cases(calls))
def test_a_command_in_a_block_parses_and_is_covered_or_marked(call, line):
    name, command, arguments = resolve(shlex.split(call))
    options = options_in(command, arguments)
    if name and "--help" not in arguments:  # those options act as they are parsed
        command.make_context(name, arguments)
    if not any(mark in line for mark in MARKS) and "--help" not in arguments:
        tested = words_in_tests(COVERED_BY[name])
        untested = [
            min(names) for names in [*({word} for word in name.split()), *options] if not names & tested
        ]
        assert not untested, f"name a test that uses these in COVERED_BY, or end the line with one of {MARKS}"


@pytest.mark.parametrize(("call",), cases(mentions))
def test_a_command_in_a_sentence_exists(call):
    options_in(*resolve(call.split())[1:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_scripts_and_pages_that_a_page_names_exist(page):
    text = page.read_text()
    paths = [ROOT / name for name in re.findall(r"\b(?:benchmarks|scripts)/\w+(?:\.py)?", text)]
    paths += [page.parent / name for name in re.findall(r"\]\((?!http)([^)#]+)", text)]
    assert not [path for path in paths if not path.exists()]
