"""What a challenge on MMScan hands out: the samples' IDs."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from trigpoint.benchmarks.mmscan import DEFAULT_SPLIT
from trigpoint.benchmarks.mmscan.annotations import Annotations
from trigpoint.benchmarks.mmscan.checker import BoxCounts, GroundingChecker
from trigpoint.core.kit import Kit, PublicFacts
from trigpoint.core.problems import ProblemLog
from trigpoint.core.scorer import AnyReader, Truth

_FORM = """\
Upload one JSON file with boxes and their scores for each sample's ID:

    {"<ID>": {"pred_bboxes": [[x, y, z, dx, dy, dz, a, b, c]], "scores": [0.9]}}

A box is its centre, its sizes and three angles in radians, with R = Rz(a) Rx(b) Ry(c). A higher score ranks first."""
_CUT = " Numbers are rounded to 2 decimals, and a sample's 100 best boxes count."


class _Reader(GroundingChecker):
    facts: PublicFacts

    def read_truth(self, log: ProblemLog) -> Truth[None]:
        self.split, self.expected, self.has_targets = self.facts.split, list(self.facts.samples), False
        return self.facts.as_truth()

    def explain_missing(self, ids: Sequence[str]) -> str:
        return ""

    def review(self, ids: Sequence[str], records: Sequence[BoxCounts], log: ProblemLog) -> None:
        """Thin boxes stop the official evaluator, and not ours."""
        super().review(ids, [record._replace(thin_boxes=0) for record in records], log)


class GroundingKit(Kit):
    sample_name = "sample.json"

    def instructions(self) -> str:
        return _FORM + (_CUT if self.options["rules"] == "challenge" else "")

    def source(self, data: Path | None) -> str:
        return f"Apply for MMScan with the form linked at {self.benchmark.homepage}"

    def gather(self, data: Path, log: ProblemLog) -> PublicFacts:
        split = self.options["split"] or DEFAULT_SPLIT
        expected, all_ids = Annotations(data).expected_ids(split, self.options["every"], log)
        samples = dict.fromkeys(expected)
        return PublicFacts(samples, split, [name for name in all_ids if name not in samples])

    def sample(self, facts: PublicFacts) -> Iterator[tuple[str, bytes]]:
        guess = json.dumps({"pred_bboxes": [[0, 0, 0, 1, 1, 1, 0, 0, 0]], "scores": [0.5]})
        yield "", ("{\n" + ",\n".join(f"{json.dumps(name)}: {guess}" for name in facts.samples) + "\n}\n").encode()

    def reader(self, facts: PublicFacts, data: Path | None) -> AnyReader:
        reader = _Reader(None, self.options, self.limits)
        reader.facts = facts
        return reader
