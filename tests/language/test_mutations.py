"""Whatever is done to a valid model, the answer is a problem or a located error."""

import re
from datetime import timedelta
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from pdedsl.language import ModelError, parse, to_latex, to_text

MODELS = [path.read_text(encoding="utf-8") for path in sorted((Path(__file__).parent / "valid").glob("*.pde"))]
TOKEN = re.compile(r"\w+(?:\.\d+)?|\s+|.")
ODD_PIECES = [
    *("0", "-1", "1e308", "1e-300", "9^9^9", "[0, 1]", "[[1, 2], [3, 4]]", "(x < 1)", "ball([0, 0], 1)", "normal"),
    *("rest", "for i in 1..2", "sign", "abs", "log", "sqrt", "curl", "dn", "sum", "det", "identity", "hessian"),
    *("Δ", "∇", "²", "·", "×", "'", '"', "\\", "#", "\0", "\ud800", "\n", "periodic", "solver", "parameter"),
]
PIECES = sorted({*ODD_PIECES, *(token for model in MODELS for token in TOKEN.findall(model))})


@st.composite
def mutants(draw):
    tokens = TOKEN.findall(draw(st.sampled_from(MODELS)))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(tokens) - 1))
        # Swapping a word for a word keeps the syntax, and so reaches the later passes.
        alike = [piece for piece in PIECES + tokens * 4 if piece[0].isalnum() == tokens[at][0].isalnum()]
        tokens[at : at + draw(st.sampled_from([1, 1, 1, 0, 4]))] = draw(
            st.lists(st.sampled_from(alike), min_size=1, max_size=1) | st.lists(st.sampled_from(PIECES), max_size=2)
        )
    return "".join(tokens)


@settings(derandomize=True, max_examples=400, deadline=timedelta(seconds=20))
@given(mutants())
def test_no_mutation_gives_a_traceback_or_a_hang(text):
    try:
        problem = parse(text)
    except ModelError as error:
        assert re.match(r"model\.pde:\d+:\d+: error: ", str(error))
    else:
        assert to_text(problem) and to_latex(problem)
