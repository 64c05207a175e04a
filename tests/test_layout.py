"""The rules of docs/architecture.md that the import contract can't state."""

import ast
import re
from collections import Counter
from pathlib import Path

import fairweigh

ROOT = Path(fairweigh.__file__).parent
NODES = [
    (file.relative_to(ROOT).as_posix(), node)
    for file in sorted(ROOT.rglob("*.py"))
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
]


def files_with_text(pattern):
    texts = ((file, node.value) for file, node in NODES if isinstance(node, ast.Constant))
    return {file for file, text in texts if re.search(pattern, str(text))}


def test_only_the_command_line_names_a_flag():
    assert {file.split("/")[0] for file in files_with_text(r"(?<!-)--[a-z]{2}")} == {"cli"}


def test_the_model_file_is_named_once():
    assert files_with_text(r"model\.safetensors") == {"files/model_file.py"}


def test_no_two_classes_share_a_name():
    names = Counter(node.name for _, node in NODES if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
