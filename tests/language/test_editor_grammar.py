"""The TextMate grammar against the language's own tables. Its patterns mean the same to Oniguruma and to `re`."""

import json
import re

import pytest

from pdedsl.language.semantics import functions
from pdedsl.language.semantics.scope import BUILT_IN_VALUES
from pdedsl.language.syntax.source import RESERVED_WORDS, STATEMENT_WORDS
from pdedsl.support.resources import bundled_folder, bundled_models

FOLDER = bundled_folder("grammars")
GRAMMAR = json.loads((FOLDER / "pde.tmLanguage.json").read_text(encoding="utf-8"))


def tokens(line):
    """(text, scope) as TextMate finds them: the earliest match wins, and of those the first rule."""
    found, position = [], 0
    while matches := [
        (m, rule) for rule in GRAMMAR["patterns"] if (m := re.compile(rule["match"]).search(line, position))
    ]:
        match, rule = min(matches, key=lambda pair: pair[0].start())
        for group, part in rule.get("captures", {0: rule}).items():
            found.append((match[int(group)].strip(), part["name"].removesuffix(".pdedsl")))
        position = match.end()
    return found


def words_in(scope):
    patterns = [rule["match"] for rule in GRAMMAR["patterns"] if rule.get("name", "").startswith(scope)]
    return {word for pattern in patterns for word in re.search(r"\(([\w|]+)\)", pattern)[1].split("|")}


def test_the_grammar_has_the_words_of_the_language_and_no_others():
    assert words_in("support.function") == set(functions.NAMES)
    assert words_in("keyword.control") | words_in("constant.language") == {*RESERVED_WORDS, *BUILT_IN_VALUES}


def test_every_statement_and_function_is_marked_where_it_is_used():
    for word in STATEMENT_WORDS:
        assert tokens(f"{word} mse on grid(9)")[0] == (word, "keyword.control.statement")
    for name in functions.NAMES:
        text, scope = tokens(f"2*{name}(x)")[2]
        assert text == name and scope.startswith("support.function")


@pytest.mark.parametrize("name", ["one", "pin", "index", "x1", "u_xx", "constant", "measure", "mean", "my_sin", "λ"])
def test_names_that_resemble_keywords_stay_names(name):
    assert tokens(name) == [(name, "variable.other")]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("1..d", "1:constant ..:keyword d:variable"),
        ("1.5e-3**.5", "1.5e-3:constant **:keyword .5:constant"),
        ("−Δu=π²*x²", "−:keyword Δ:support u:variable =:keyword π:constant ²:constant *:keyword x:variable ²:constant"),
        ('data "a#b" #let', 'data:keyword "a#b":string #let:comment'),
        ("exact u = exact", "exact:keyword u:variable =:keyword exact:constant"),
    ],
)
def test_lines_split_as_the_parser_splits_them(line, expected):
    assert " ".join(f"{text}:{scope.partition('.')[0]}" for text, scope in tokens(line)) == expected


def test_nothing_but_punctuation_is_left_unmarked_in_the_bundled_models():
    for path in bundled_models().values():
        for line in path.read_text(encoding="utf-8").splitlines():
            marked = "".join(text for text, _ in tokens(line))
            assert re.sub(r"[][(),\s]", "", marked) == re.sub(r"[][(),\s]", "", line)


def test_the_extension_names_the_files_beside_it():
    offered = json.loads((FOLDER / "package.json").read_text())["contributes"]
    (language,), (grammar,) = offered["languages"], offered["grammars"]
    assert json.loads((FOLDER / grammar["path"]).read_bytes())["scopeName"] == grammar["scopeName"]
    assert json.loads((FOLDER / language["configuration"]).read_bytes())["comments"] == {"lineComment": "#"}
