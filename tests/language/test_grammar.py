import subprocess
import sys

import pytest
from lark import Lark
from lark.exceptions import GrammarError
from lark.parsers.lalr_analysis import LALR_Analyzer

from pdedsl.language import parse
from pdedsl.support.resources import bundled_folder

GRAMMAR = (bundled_folder("grammars") / "pde.lark").read_text(encoding="utf-8")


def analyse_strictly(grammar):
    parser = Lark(grammar, parser="lalr", lexer="basic", start=["statement", "relation", "expression"])
    LALR_Analyzer(parser.parser.parser_conf, strict=True).compute_lalr()


def test_the_grammar_has_no_conflicts():
    analyse_strictly(GRAMMAR)


def test_a_conflict_would_be_noticed():
    with pytest.raises(GrammarError, match="Shift/Reduce"):
        analyse_strictly(GRAMMAR.replace("?sum: product (SIGN product)*", "?sum: product | sum SIGN sum"))


def test_names_may_start_with_a_reserved_word():
    problem = parse("time t in [0, 1]\nunknown one, inner, atom\nequation [one, inner, atom] = t")
    assert problem.unknowns == ("one", "inner", "atom")


def test_a_long_sum_does_not_overflow_the_stack():
    problem = parse("time t in [0, 1]\nunknown u\nequation u = " + " + ".join(["t"] * 3000))
    assert problem.terms[0].right == (3000 * problem.time,)


def test_reading_a_model_does_not_import_torch():
    code = "import sys, pdedsl.language as language; language.load('peak2d'); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
