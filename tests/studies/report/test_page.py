import base64
import csv
import io
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import msgspec
import pytest

import jaxids
from jaxids.detector.metrics import of_counts
from jaxids.selection import Selection, Subset
from jaxids.studies import Results, load_study, run_study, write_report
from jaxids.studies.outcome import Chosen, Outcome
from jaxids.studies.report import conclusions, drawing, exports
from jaxids.studies.report.exports import Number, Table
from jaxids.studies.results import About, Question, StoredRun

COLUMN = r"<img src=x onerror=alert(1)> 100% \input{x}"
FAMILY = "=cmd|<script>a&b_$x$</script>"
METHOD = r"[_<i>$\frac$ #1 ~^"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def folder(home, table, tmp_path_factory):
    """The report of a study in which a column, a class and a method have markup for names."""
    folder = tmp_path_factory.mktemp("report")
    frame = jaxids.simulate(600, 0).rename(columns={"recent_flows": COLUMN})
    frame.replace({"label": {"scan": FAMILY}}).to_csv(folder / "a&b.csv", index=False)
    select = {"name": "information-gain", "keep": 12}
    method = {"name": METHOD, "config": str(home / "linear.toml"), "set": {"select": select}}
    changes = {"data": [{"source": str(folder / "a&b.csv")}], "baselines": ["naive-bayes"]}
    study = load_study(table(methods=[method], claims={METHOD: {"f1": 0.999}}, **changes))
    return write_report(run_study(study, folder / "out"), folder / "out").parent


def test_the_page_stands_alone_and_shows_markup_as_text(folder):
    page = Page(folder / "report.html")
    assert {COLUMN, FAMILY, METHOD} <= set(page.texts)
    assert not page.tags & {"script", "i", "link"}
    assert all(link.startswith(("data:", "#")) for link in page.links)
    headings = ["Conclusion", "Results", "Convergence", "Thresholds", "Families", "Features"]
    assert sorted(headings, key=page.texts.index) == headings
    embedded = {base64.b64decode(link.partition(",")[2]) for link in page.links}
    assert {file.read_bytes() for file in folder.glob("[tf]*/*.[cts]*")} <= embedded


@pytest.mark.parametrize("name", ["overview", "convergence", "curves", "confusion"])
def test_figures_show_markup_as_text(folder, name):
    assert METHOD in ElementTree.parse(folder / f"figures/{name}.svg").getroot().itertext()


def test_each_figure_is_also_a_pdf_with_real_fonts(folder):
    for svg in folder.glob("figures/*.svg"):
        pdf = svg.with_suffix(".pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf


def test_lines_differ_without_their_colours_and_names_without_what_they_share():
    looks = drawing.looks(map(str, range(30))).values()
    assert len({(look["linestyle"], look["marker"]) for look in looks}) == 30
    names = ["paper, woa-sa, dnn, rate 1", "paper, woa-sa, cnn, rate 1"]
    assert list(drawing.short_names(names).values()) == ["dnn", "cnn"]
    assert list(drawing.short_names(["a", "a, b"]).values()) == ["a", "a, b"]


def test_latex_shows_markup_as_text(folder):
    assert (
        r"=cmd\textbar{}\textless{}script\textgreater{}a\&b\_\$x\$\textless{}/script"
        in (folder / "tables/families.tex").read_text()
    )
    assert (
        r"100\% \textbackslash{}input\{x\} & 100 \\" in (folder / "tables/features.tex").read_text()
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_every_table_compiles(folder, tmp_path):
    tables = "".join(file.read_text() for file in folder.glob("tables/*.tex"))
    name = "".join(map(chr, exports._LATEX)) + "éß×→–µ"
    tables += Table("long", "Letters", ["name"], [[letter] for letter in name * 2]).latex()
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
        rf"{tables}\end{{document}}",
        encoding="utf-8",
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, input=b"")
    assert not re.search(rb"Overfull|too large", (tmp_path / "paper.log").read_bytes())


def test_latex_spells_out_greek_spans_columns_if_wide_and_goes_on_if_long():
    narrow = Table("t", "(μ+λ) Δ ≤ 1", ["row"], [[f"r{row}"] for row in range(90)]).latex()
    assert r"\caption{($\mu$+$\lambda$) $\Delta$ $\leq$ 1}" in narrow
    assert (narrow.count(r"\begin{table}"), narrow.count(r"\label")) == (3, 1)
    assert re.findall(r"^r(\d+)", narrow, re.MULTILINE) == list(map(str, range(90)))
    wide = Table("t", "", ["F1"] * 6, [[Number(50, margin=1)] * 6]).latex()
    assert wide.startswith(r"\begin{table*}") and wide.endswith("\\end{table*}\n")


def test_every_caption_names_its_data(folder):
    captions = [file.read_text().splitlines()[1] for file in folder.glob("tables/*.tex")]
    assert len(captions) > 5 and all(r"a\&b.csv" in caption for caption in captions)


def test_csv_keeps_numbers_whole_and_formulas_inert():
    rows = [["@SUM(1)", Number(-1 / 3, margin=0.5)], ["a,\x1b", Number(None)]]
    assert list(csv.reader(io.StringIO(Table("t", "", ["method", "=x"], rows).csv()))) == [
        ["method", "'=x", "'=x margin"],
        ["'@SUM(1)", str(-1 / 3), "0.5"],
        ["a,\ufffd", "", ""],
    ]


def results_of(rates, seeds, **question):
    """Methods with the given false-alarm rates, each a little higher with every seed."""
    facts = {
        "curves": None,
        "threshold": 0.5,
        "rows": 1,
        "features": [],
        "seconds": 1,
        "device": "",
    }
    about = {"data": "d", "data_hash": "", "config": {"far": None}, "versions": {}}
    records = [
        StoredRun(
            method=method,
            seed=seed,
            outcome=Outcome(metrics=of_counts(9, 1, 9, 1) | {"far": far}, **facts),
            **about,
        )
        for seed in range(seeds)
        for method, rate in rates.items()
        for far in [rate * (1 + seed / 100)]
    ]
    question = Question("t", metric="far", reference="ours", **question)
    return Results(question, [About("d", "", "")], records)


def test_the_conclusion_knows_which_way_is_better():
    rates = {"ours": 0.02, "noisy": 0.04, "quiet": 0.008, "equal": 0.02}
    results = results_of(rates, 10, claims={"ours": {"far": 0.01}, "quiet": {"far": 0.05}})
    assert conclusions.on_dataset(results.comparisons[0]) == [
        "On d, quiet has the best mean false-alarm rate: 0.84% ± 0.02.",
        "The reference, ours, has 2.09% ± 0.04.",
        "ours is better than noisy, by 2.09 points.",
        "ours is worse than quiet, by 1.25 points.",
        "No significant difference was found between ours and equal, which does not show that "
        "there is none.",
        "The paper's claimed false-alarm rate is reached in 1 of 2 settings. "
        "The shortfall is 1.09 points.",
    ]
    assert conclusions.cautions(results) == []


def test_a_stored_front_is_drawn_and_listed_with_the_subset_in_use(tmp_path):
    front = [Subset(["a"], 0.2, 0.3, 0.1), Subset(["a", "b"], 0.05, 0.1, 0.0)]
    selection = Selection(["b", "a"], {}, front=front, objectives=["error", "columns"])
    results = results_of({"ours": 0.02}, 1)
    stored = msgspec.to_builtins(results.records[0])
    stored["outcome"]["chosen"] = msgspec.to_builtins(Chosen("nsga2", selection, 1.0))
    stored["outcome"]["metrics"] |= {"families": {}, "recall_unseen": None, "recall_seen": None}
    results.records[0] = msgspec.convert(stored, StoredRun)
    write_report(results, tmp_path)
    texts = set(ElementTree.parse(tmp_path / "figures/front.svg").getroot().itertext())
    assert {"columns", "error (%)", "nsga2 (ours)"} <= texts
    last_line = (tmp_path / "tables/front.csv").read_text().splitlines()[-1]
    assert last_line == 'nsga2 (ours),"a, b",yes,2,5.0,10.0,0.0'


def test_too_few_seeds_are_said_to_be_too_few():
    results = results_of({"ours": 0.02, "noisy": 0.4}, 3)
    assert len(conclusions.on_dataset(results.comparisons[0])) == 1
    assert conclusions.cautions(results) == [
        "Too few seeds: with 3, no difference can be significant at level 0.05. "
        "Testing 1 against the reference takes 6 or more."
    ]
