"""The large parts of one result: its charts, the rows of its samples and their panels, within a share of the size.

The page stores them in base64, where no text of a model's can pass for markup.
"""

import gzip
import json
import math
from base64 import b64encode
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, zip_longest
from typing import Any

import msgspec

from trigpoint.core.benchmark import Metric
from trigpoint.core.panels import Panel
from trigpoint.core.problems import InputError
from trigpoint.core.scorecard import UNPREDICTED, Scorecard, evidence_of
from trigpoint.core.scorer import Row
from trigpoint.core.view import Browsing, Sources
from trigpoint.report.entry import ReportEntry
from trigpoint.report.html.overview import Json, heading
from trigpoint.report.text import in_units
from trigpoint.runtime.progress import Progress

LONGEST_TEXTS = (20_000, 4_000, 1_000, 300)
LISTED_BY_DEFAULT = 3
# One pictured sample in so many is among the best, to show what success looks like.
BEST_EVERY = 5
NO_PREDICTION = "There was no prediction for this {unit}, so it got the worst score."

# Small panels would never fill the report, and drawing one for each of 20,000 samples would take minutes.
MOST_PICTURED = 1000

Drawing = Callable[[Scorecard, Sequence[int], Sources], Iterator[Sequence[Panel]]]


def packed(content: object) -> str:
    try:
        text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    except ValueError:
        text = json.dumps(_finite(content), separators=(",", ":"))
    return b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {name: _finite(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Album:
    """The report's JPEG files. One that several results show is stored once."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self.size = 0

    def __len__(self) -> int:
        return len(self._numbers)

    def plain(self, panel: Panel) -> dict[str, Any]:
        """The panel as JSON values, with each picture's number in place of its bytes."""
        content: dict[str, Any] = msgspec.to_builtins(panel, builtin_types=(bytes,), enc_hook=_from_numpy)
        for picture in content.get("pictures", ()):
            if picture["jpeg"] not in self._numbers:
                self._numbers[picture["jpeg"]] = len(self)
                self.size += _stored_size(picture["jpeg"])
            picture["jpeg"] = self._numbers[picture["jpeg"]]
        return content

    def keep_first(self, count: int) -> None:
        while len(self) > count:
            self.size -= _stored_size(self._numbers.popitem()[0])

    def text(self) -> str:
        return " ".join(b64encode(jpeg).decode() for jpeg in self._numbers)


def _stored_size(jpeg: bytes) -> int:
    return 4 * math.ceil(len(jpeg) / 3) + 1


def _from_numpy(value: Any) -> object:
    return value.tolist()


class SampleTable:
    def __init__(self, entry: ReportEntry) -> None:
        card, view, benchmark = entry.card, entry.view, entry.benchmark
        self._entry = entry
        self._metrics = {metric.name: metric for metric in (*benchmark.group_metrics, *benchmark.metrics)}
        self.rows: Sequence[Row] = card.samples
        self.browsing, self._worded = Browsing(), []
        with entry.optional("layout of the samples"):
            self.rows, self.browsing = view.rows(card), view.browsing(card)
        with entry.optional("text from the data"):
            if entry.sources and (wording := view.wording(card, entry.sources)):
                self.rows = [{"id": row["id"], **words} | row for row, words in zip(self.rows, wording, strict=True)]
                self._worded = list(wording[0])
        self._reasons, self._within = [""] * len(self.rows), dict[str, Mapping[str, Row]]()
        with entry.optional("reasons for the scores"):
            absent, lacking = _unpredicted(entry), NO_PREDICTION.format(unit=benchmark.unit)
            self._reasons = [lacking if row["id"] in absent else view.explain(card, row) for row in self.rows]
        with entry.optional(f"scores by {benchmark.group}"):
            self._within = {view.group_title(group): own for group, own in view.rows_by_group(card).items() if own}
        self._columns = list(dict.fromkeys(chain.from_iterable(self.rows)))
        candidates = (self.browsing.order_by, card.primary, "score")
        self._order_by = next((name for name in candidates if name and name in self._columns), "")
        # The rows that are in the report, worst first, and then those without a score.
        self.order = sorted(range(len(self.rows)), key=self._badness)

    def _badness(self, index: int) -> float:
        return self._badness_of(self._order_by, self.rows[index].get(self._order_by))

    def _badness_of(self, name: str, value: object) -> float:
        metric = self._metrics.get(name)
        if not isinstance(value, int | float) or math.isnan(value):
            return math.inf
        return value if metric is None or metric.higher_is_better else -value

    def to_picture(self) -> list[list[int]]:
        """Sets of rows that share their pictures: the worst of each kind in turn, and now and then one of the best."""
        kind, sharing = next(iter(self.browsing.filters), ""), self.browsing.pictured_by
        kinds: dict[object, list[int]] = {}
        for index in self.order:
            cell = self.rows[index].get(kind)
            for value in (str(cell or "").split() or [""]) if kind in self.browsing.sets else [cell]:
                kinds.setdefault(value, []).append(index)
        worst = [index for turn in zip_longest(*kinds.values()) for index in turn if index is not None]
        best = (index for index in reversed(self.order) if self._badness(index) < math.inf)
        turns = ([index] if n % (BEST_EVERY - 1) else [index, next(best, index)] for n, index in enumerate(worst, 1))
        sets: dict[object, list[int]] = {}
        for index in dict.fromkeys(chain.from_iterable(turns)):
            sets.setdefault(self.rows[index].get(sharing) if sharing else index, []).append(index)
        return list(sets.values())

    def pack(self, room: int) -> str:
        """Long texts are cut, and then the best rows are left out, until it fits."""
        limits, fix = iter(LONGEST_TEXTS), "samples.csv in the result has them all."
        longest = next(limits)
        while len(text := packed(self._content(longest))) > room and self.order:
            if shorter := next(limits, None):
                longest = shorter
            else:
                self.order = self.order[: int(len(self.order) * 0.9 * room / len(text))]
        if left_out := len(self.rows) - len(self.order):
            self._entry.leave_out(f"rows for the best {left_out:,} samples", "the report is full", fix)
        return text

    def _content(self, longest: int) -> Json:
        names, browsing = self._columns, self.browsing
        others = [name for name in names if name not in ("id", self._order_by)]
        listed = ["id", *self._worded[:1], *(browsing.listed or others[:LISTED_BY_DEFAULT])]
        listed = [*(name for name in listed if name != self._order_by), self._order_by]
        filters = browsing.filters or [self._entry.benchmark.group]
        places = {str(self.rows[index]["id"]): place for place, index in enumerate(self.order)}
        return {
            "headings": [self._heading(name) for name in names],
            "listed": [names.index(name) for name in dict.fromkeys(listed) if name in names],
            "filters": [names.index(name) for name in filters if name in names],
            "sets": [names.index(name) for name in browsing.sets if name in names],
            "within": {group: self._group_content(own, places) for group, own in self._within.items()},
            "reasons": [self._reasons[index] for index in self.order],
            "prose": [names.index(name) for name in (*self._worded, *browsing.prose) if name in names],
            "orderedBy": names.index(self._order_by) if self._order_by else None,
            "numbers": self.order,
            "columns": [
                [_cell(self.rows[index].get(name), self._metrics.get(name), longest) for index in self.order]
                for name in names
            ],
        }

    def _heading(self, name: str) -> str:
        return heading(self._metrics[name]) if name in self._metrics else name

    def _group_content(self, rows: Mapping[str, Row], places: Mapping[str, int]) -> Json:
        """One group's own list, worst first. Each row is its place in the whole list, and then its cells."""
        names = list(next(iter(rows.values())))
        ids = sorted(
            filter(places.__contains__, rows), key=lambda key: self._badness_of(names[-1], rows[key][names[-1]])
        )
        return {
            "headings": [self._heading(name) for name in names],
            "rows": [
                [places[key], *(_cell(rows[key][name], self._metrics.get(name), LONGEST_TEXTS[-1]) for name in names)]
                for key in ids
            ],
        }


def _unpredicted(entry: ReportEntry) -> Collection[str]:
    """The ids that were scored without a prediction. A result of the first release needs its files to tell."""
    recorded: list[str] | None = evidence_of(entry.card).details.get(UNPREDICTED)
    if recorded is None and entry.card.coverage.missing and entry.sources:
        with suppress(InputError):
            return {unit.id for unit in entry.sources.scored().units if unit.prediction is None}
    return set(recorded or ())


def _cell(value: object, metric: Metric | None, longest: int) -> str | None:
    if value is None:
        return None
    if isinstance(value, int | float) and metric:
        return in_units(value, metric)
    text = f"{value:.4g}" if isinstance(value, float) and abs(value) < 1000 else str(value)
    if len(text) <= longest:
        return text
    # A reply's answer is usually at its end.
    half = longest // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters are left out of the report ...]\n{text[-half:]}"


def result_parts(entry: ReportEntry, album: Album, room: int, progress: Progress) -> dict[str, str]:
    """Packed, by name. With what they add to the album, they take no more than `room` bytes."""
    if not entry.answers:
        return {"charts": packed([])}
    before = album.size
    parts = {"charts": _charts(entry, album, room // 3)}

    def left() -> int:
        return room - sum(map(len, parts.values())) - (album.size - before)

    if not entry.card.samples:
        fix = "Give the whole folder that `trigpoint score --out` wrote."
        entry.leave_out("samples", "this is a scorecard without the rest of its result", fix)
        return parts
    progress.stage(f"Reading the samples of {entry.benchmark.name}")
    table = SampleTable(entry)
    parts["samples"] = table.pack(left() * 2 // 3)
    parts["tables"] = _sample_panels(entry, "tables", entry.view.tables, table, album, left() // 2, progress)
    parts["pictures"] = _sample_panels(entry, "pictures", entry.view.pictures, table, album, left(), progress)
    return parts


def _charts(entry: ReportEntry, album: Album, room: int) -> str:
    count, before = len(album), album.size
    with entry.optional("charts"):
        panels = entry.view.charts(entry.card, evidence_of(entry.card).details)
        text = packed([album.plain(panel) for panel in panels])
        if len(text) + album.size - before <= room:
            return text
        entry.leave_out("charts", "the report is full", "Give fewer results.")
    album.keep_first(count)
    return packed([])


def _sample_panels(
    entry: ReportEntry, part: str, draw: Drawing, table: SampleTable, album: Album, room: int, progress: Progress
) -> str:
    sets = table.to_picture()
    chosen = [rows[0] for rows in sets[:MOST_PICTURED]]
    drawn: list[Json] = []
    spent = album.size
    with entry.optional(part):
        progress.stage(f"Drawing {entry.benchmark.name}", len(chosen))
        for rows, panels in zip(sets, draw(entry.card, chosen, entry.sources) if entry.sources else (), strict=False):
            count = len(album)
            item = {"rows": rows, "panels": [album.plain(panel) for panel in panels]}
            # Alone it packs worse than among the others, so this errs on the safe side.
            room -= len(packed(item))
            if album.size - spent > room:
                album.keep_first(count)
                break
            drawn.append(item)
            progress.advance(1)
    return packed({"drawn": drawn, "full": 0 < len(drawn) < len(sets)})
