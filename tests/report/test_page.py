import base64
import math
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pytest
import sympy
import torch

from pdedsl.accuracy.exact import FieldError
from pdedsl.engine.ansatz.network import Network
from pdedsl.engine.estimate.records import Stage
from pdedsl.report.page import write_report

AWKWARD = r"""</pre><script>alert("1")</script> $\oops$ &amp; {{ 7*7 }} 熱"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8").partition("<body>")[2])

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def figure_texts(self):
        images = [base64.b64decode(link.partition(",")[2]) for link in self.links if link.startswith("data:")]
        return {text for image in images for text in ElementTree.fromstring(image).itertext()}


@pytest.fixture(scope="module")
def report(plate, tmp_path_factory):
    """Of a run with every record, and awkward text wherever a model can put some."""
    history = [Stage(i, 10 * i, i / 2, 0.5**i, 50, 99, 0.25**i, 0.1**i, -i, 0.4**i) for i in range(3)]
    problem = replace(
        plate.problem,
        name=AWKWARD + "\udcff",
        text=f"{plate.problem.text}# {AWKWARD}\n",
        overrides={"a": AWKWARD},
        warnings=(AWKWARD,),
    )
    solution = replace(
        plate,
        problem=problem,
        history=history,
        stage_samples=[plate.samples[:0], plate.samples[:20], plate.samples[:20]],
        message=AWKWARD,
        measures={AWKWARD: 1.234e-5},
        versions={"torch": "9.8.7"},
    )
    # A user's own settings must neither reach the figures nor be lost.
    with matplotlib.rc_context({"text.usetex": True}):
        path = write_report(solution, tmp_path_factory.mktemp("report"))
        assert matplotlib.rcParams["text.usetex"]
    return path


def test_the_page_has_the_problem_the_errors_and_the_versions(report, plate):
    page = Page(report)
    assert report.name == "report.html" and "math" in page.tags
    for expected in (plate.problem.text, f"{plate.errors['v'].relative_l2:.2e}", "1.23e-05", "9.8.7", "gauss-newton"):
        assert expected in page.text
    assert {"exact u", "error of v", "stage 2", "loss", "seconds", "cross-entropy of the flow"} <= page.figure_texts()


def test_the_page_loads_nothing_and_links_only_to_its_figures(report):
    links = [link for link in Page(report).links if not link.startswith("data:image/")]
    assert links == [f"figures/{name}.pdf" for name in ("fields", "points", "history", "cross-entropy")]
    assert not re.search(r"url\(|@import|<link", report.read_text(encoding="utf-8"))
    for link in links:
        content = (report.parent / link).read_bytes()
        assert content.startswith(b"%PDF") and b"/Type3" not in content


def test_text_from_the_model_stays_text(report):
    page = Page(report)
    assert "script" not in page.tags
    assert page.text.count(AWKWARD) == 6


@pytest.mark.filterwarnings("error")
def test_a_failed_run_says_so_first_and_replaces_an_earlier_report(plate, tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/cross-entropy.pdf").touch()
    tensors = {name: torch.full_like(tensor, math.nan).float() for name, tensor in plate.ansatz.tensors().items()}
    failed = replace(
        plate,
        problem=replace(plate.problem, exact={"u": sympy.log(plate.problem.space[0] - 1)}),
        ansatz=Network.restored(plate.ansatz.architecture(), tensors),
        samples=plate.samples.float()[:0],
        stage_samples=(),
        history=[Stage(0, 0, 0.0, 1e300, 5, 9, math.inf, 0.0), Stage(1, 9, 0.1, math.nan, 5, 9, 3.0, -1.0, math.inf)],
        status="failed",
        message="the loss is not finite",
        residual=math.inf,
        estimated_error=math.nan,
        errors={"u": FieldError(math.nan, math.nan, math.inf)},
    )
    page = Page(write_report(failed, tmp_path))
    assert " ".join(page.text.split()).startswith("model Failed: this answer must not be used. the loss is not finite")
    assert "no finite values" in page.figure_texts()
    assert sorted(path.name for path in (tmp_path / "figures").iterdir()) == ["fields.pdf", "history.pdf"]
