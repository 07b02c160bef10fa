import base64
import re
from dataclasses import replace

import pdedsl


def test_a_problem_shows_each_statement_as_mathematics():
    page = pdedsl.load("burgers")._repr_html_()
    assert re.findall(r"<tr><td[^>]*>(\w+)</td><td[^>]*><math", page) == [
        "domain",
        "time",
        "equation",
        "initial",
        "boundary",
    ]


def test_a_solution_adds_its_errors_and_a_picture_and_keeps_messages_as_text(stored):
    solution = replace(stored("projection"), message="where x <b")
    page = solution._repr_html_()
    assert page.startswith(solution.problem._repr_html_())
    assert "where x &lt;b" in page and f"{solution.errors['u'].relative_l2:.1e}" in page and "Slice at x" in page
    assert base64.b64decode(re.search('base64,([^"]+)', page)[1]).startswith(b"\x89PNG")
