"""Several results in one report, and published figures beside them."""

import dataclasses
import shutil

import pytest

import trigpoint
from report.reports import Report, answered, scored
from trigpoint.core.registry import find_benchmark
from trigpoint.core.scorecard import Coverage
from trigpoint.core.view import View
from trigpoint.report.entry import ReportEntry
from trigpoint.report.ranking import ranked
from trigpoint.report.ranking import tested_gaps as gaps_between
from trigpoint.runtime.progress import Progress


def entry(card):
    return ReportEntry("", card, find_benchmark(card.benchmark), View())


@pytest.fixture
def models(tmp_path):
    """One that is far behind, and two that are right equally often."""
    rights = {"poor": {0, 1}, "even": {0, 1, 2, 3, 4}, "odd": {2, 3, 4, 5, 6}}
    return [
        answered(tmp_path / name, lambda n, answer, own=own: answer if n % 7 in own else "?")
        for name, own in rights.items()
    ]


def test_clear_gaps_are_told_from_chance(models, tmp_path):
    (table,) = Report(models, tmp_path / "r.html").tables
    assert [row["rank"] for row in table["rows"]] == [1, 2, 3]
    assert table["rows"][-1]["result"] == 0
    assert [gap["verdict"] for gap in table["gaps"]] == ["no clear difference", "better", "better"]


def test_p_values_are_those_of_compare_with_holms_correction(models):
    gaps = gaps_between([each for _, each in ranked([entry(trigpoint.load(path)) for path in models])], Progress())
    plain = [trigpoint.compare(gap.other.card, gap.leader.card).p_value for gap in gaps]
    low, middle, high = sorted(plain)
    assert [gap.test.p_value for gap in gaps] == plain
    assert sorted(gap.test.p_adjusted for gap in gaps) == [3 * low, max(3 * low, 2 * middle), high]


def test_ties_missing_scores_and_lower_is_better():
    card = scored("scannetpp-nvs")
    entries = [entry(dataclasses.replace(card, primary="lpips", metrics={"lpips": v})) for v in (0.4, None, 0.2, 0.2)]
    assert [(rank, each.score) for rank, each in ranked(entries)] == [(1, 0.2), (1, 0.2), (3, 0.4), (None, None)]


def test_other_rules_and_other_questions_are_never_ranked_together(models, tmp_path):
    robust = answered(tmp_path / "robust", lambda place, answer: answer, parser="robust")
    partial = answered(tmp_path / "partial", lambda place, answer: answer if place else None, missing="skip")
    report = Report([models[0], robust, partial, models[1]], tmp_path / "r.html")
    names = [[report.results[row["result"]]["name"] for row in table["rows"]] for table in report.tables]
    assert names == [["even", "poor"], ["robust"], ["partial"]]
    assert "parser is 'official' in A and 'robust' in B" in report.said
    assert "scored on different questions" in report.tables[2]["apart"]


def test_a_bare_scorecard_is_ranked_but_not_tested(models, tmp_path):
    bare = shutil.copy(models[1] / "scorecard.json", tmp_path / "bare.json")
    ((gap,),) = [table["gaps"] for table in Report([models[0], bare], tmp_path / "r.html").tables]
    assert (gap["verdict"], gap["p"], gap["note"].startswith("bare: this result lacks")) == ("not tested", "", True)


def test_results_in_folders_of_one_name_are_told_apart(models, tmp_path):
    paths = [shutil.copytree(models[0], tmp_path / name / "result") for name in ("a", "b")]
    report = Report([*paths, models[1] / "scorecard.json", models[2], models[2]], tmp_path / "r.html")
    assert [result["name"] for result in report.results] == ["a", "b", "even", "odd (4)", "odd (5)"]


@pytest.mark.parametrize(
    ("name", "protocol", "count", "official", "first"),
    [
        (
            "revsi",
            {},
            6616,
            True,
            ["Qwen3-VL-8B-Instruct", "40.4", "52.3", "69.0", "45.1", "57.1", "39.5", "40.5", "49.1"],
        ),
        ("revsi", {}, 6616, False, None),
        ("revsi", {}, 400, True, None),
        (
            "revsi",
            {"subset": "16_frame"},
            4568,
            True,
            ["Qwen2.5-VL-3B-Instruct", "18.7", "15.6", "16.8", "-", "33.2", "34.3", "-", "23.7"],
        ),
        ("rbench", {}, 650, True, ["Wan 2.6", "0.607", "0.546", "0.656", "0.479", "0.514", "0.531", "0.666", "0.681"]),
        ("rbench", {"judge": "qwen_local"}, 650, True, None),
        ("rbench", {"track": "tasks"}, 250, True, None),
    ],
)
def test_published_figures_appear_only_in_their_own_setting(name, protocol, count, official, first, tmp_path):
    card = scored(name)
    changes = {"protocol": card.protocol | protocol, "coverage": Coverage(count, count, 0, 0), "official": official}
    changes["problems"] = []  # the case's note that it is not the release
    published = Report(dataclasses.replace(card, **changes), tmp_path / "r.html", pictures=False).results[0][
        "published"
    ]
    assert (published and published["rows"][0][:9]) == first
    assert published is None or "arXiv:" in published["source"]
