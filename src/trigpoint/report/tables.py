"""What a paper's tables hold, whatever their format: one for each benchmark and setting, or one summary of all."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from trigpoint.core.benchmark import Metric
from trigpoint.core.problems import quoted, suggest, wrong_call
from trigpoint.core.scorecard import release_caveat
from trigpoint.core.view import Column
from trigpoint.formats.tables import column_name
from trigpoint.report.entry import (
    ReportEntry,
    differing_settings,
    metric_of,
    own_settings,
    paper_table,
    shared_settings,
    value_of,
)
from trigpoint.report.ranking import Peers
from trigpoint.report.terminal import interval_text
from trigpoint.report.text import in_units, without_local_paths
from trigpoint.report.writing import Tables

UNOFFICIAL, NOT_THE_RELEASE = "†", "‡"


@dataclass
class TableCell:
    """One number, which may be absent."""

    metric: Metric
    value: float | None = None
    interval: tuple[float, float] | None = None
    # In a summary, where a row holds several results.
    entry: ReportEntry | None = None
    may_be_best: bool = True
    is_best: bool = False

    @property
    def text(self) -> str:
        return in_units(self.value, self.metric)

    @property
    def interval_text(self) -> str:
        return interval_text(self.interval, self.metric).replace(" to ", ", ")


@dataclass
class TableRow:
    """A result, a model's results, or a paper's row."""

    name: str
    cells: list[TableCell]
    # What it does not share with the other rows.
    setting: str = ""
    entry: ReportEntry | None = None
    source: str = ""


@dataclass
class PaperGrid:
    """A table. `headings` has two lines for each column, of which the second may be empty."""

    title: str
    headings: list[tuple[str, str]]
    rows: list[TableRow]
    entries: Sequence[ReportEntry]
    # A sentence for each result that has settings of its own.
    own_settings: list[str] = field(default_factory=list)
    is_summary: bool = False

    def __post_init__(self) -> None:
        for column in zip(*(row.cells for row in self.rows), strict=True):
            rivals = [cell for cell in column if cell.value is not None and cell.may_be_best]
            if len(rivals) > 1:
                # As they are printed, so that what looks equal is marked alike.
                best = (max if column[0].metric.higher_is_better else min)(float(cell.text) for cell in rivals)
                for cell in rivals:
                    cell.is_best = float(cell.text) == best

    @property
    def labels(self) -> list[str]:
        return [f"{first}: {second}" if second else first for first, second in self.headings]

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(row.source for row in self.rows if row.source))

    def caveats(self) -> list[tuple[str, str]]:
        """List each mark with what it means for a result."""
        named = {entry: entry.name + (f" on {title_of([entry])}" if self.is_summary else "") for entry in self.entries}
        found = [(UNOFFICIAL, f"{named[e]} is unofficial: {why}.") for e in named if (why := reasons_of(e))]
        found += [
            (NOT_THE_RELEASE, f"{named[e]}: {release_caveat(e.card)}.") for e in named if marks_of(e) == NOT_THE_RELEASE
        ]
        return list(dict.fromkeys(found))

    def interval_note(self) -> str:
        """Say what the intervals are, if there are any."""
        if not any(cell.interval for row in self.rows for cell in row.cells):
            return ""
        scoped = {entry.benchmark.title: entry.interval_scope for entry in self.entries if entry.interval_scope}
        return "In brackets: 95% intervals" + "".join(f", on {name} {scope}" for name, scope in scoped.items()) + "."


def marks_of(entry: ReportEntry | None) -> str:
    """Return the signs that must go with a result's name or number."""
    return (
        (UNOFFICIAL * (not entry.card.official) or NOT_THE_RELEASE * bool(release_caveat(entry.card))) if entry else ""
    )


def reasons_of(entry: ReportEntry) -> str:
    """Say why a result is unofficial, if it is."""
    reasons = "; ".join(entry.card.unofficial_reasons) or "no reason was recorded"
    return "" if entry.card.official else without_local_paths(reasons, entry.card)


def title_of(entries: Sequence[ReportEntry]) -> str:
    """Return the benchmark's title with the settings that these results share."""
    setting = ", ".join(shared_settings(entries))
    return entries[0].benchmark.title + (f" ({setting})" if setting else "")


def paper_tables(groups: Sequence[Peers], choices: Tables) -> list[PaperGrid]:
    """Make the tables that the user asks for."""
    _require_known_columns(groups, choices)
    return [_summary_table(groups, choices)] if choices.summary else _benchmark_tables(groups, choices)


def _benchmark_tables(groups: Sequence[Peers], choices: Tables) -> list[PaperGrid]:
    """Make a table of each set of results that may be ranked together. Rows keep the order given."""
    tables = []
    for entries, _ in groups:
        first = entries[0]
        columns = (
            _group_columns(entries, choices)
            if choices.by_group
            else _chosen(first, choices) or paper_table(first).columns
        )
        rows = [
            TableRow(entry.name, [_cell(entry, column, choices) for column in columns], ", ".join(own), entry)
            for entry, own in zip(entries, differing_settings(entries), strict=True)
        ]
        for figures in first.figures:
            fair = not figures.other_setting
            cells = [TableCell(metric_of(c, first.benchmark), figures.value(c), may_be_best=fair) for c in columns]
            if any(cell.value is not None for cell in cells):
                rows.append(TableRow(figures.model, cells, figures.remark, source=figures.source))
        headings, title = [(column.heading, "") for column in columns], title_of(entries)
        if choices.by_group:
            title += f": {', '.join(dict.fromkeys(column.metric for column in columns))} by {first.benchmark.group}"
        tables.append(PaperGrid(title, headings, rows, entries, own_settings(entries)))
    return tables


class _Setting(NamedTuple):
    """Results that share columns of the summary, and all that they have in common."""

    entries: list[ReportEntry]
    parts: list[str]
    # Whether these columns hold the results' numbers, and whether the published ones.
    of_results: bool = True
    of_papers: bool = True


def _summary_table(groups: Sequence[Peers], choices: Tables) -> PaperGrid:
    """Make one table with a row for each model, and a column for each benchmark and setting."""
    settings = [setting for entries, _ in groups for setting in _by_setting(entries)]
    cells: dict[tuple[str, str, str], dict[int, TableCell]] = {
        (e.name, "", ""): {} for s in settings for e in s.entries
    }
    headings, metrics, notes = list[tuple[str, str]](), list[Metric](), list[str]()
    for setting, label in zip(settings, _labels(settings), strict=True):
        first, benchmark = setting.entries[0], setting.entries[0].benchmark
        beside = [m.name for m in benchmark.metrics if m.headline and first.card.metrics.get(m.name) is not None]
        usual = [Column(name, name) for name in dict.fromkeys([first.card.primary, *beside])]
        for column in _chosen(first, choices) or usual:
            place = len(headings)
            headings.append((benchmark.title, ", ".join([*label, column.heading])))
            metrics.append(metric_of(column, benchmark))
            for entry in setting.entries * setting.of_results:
                cells[entry.name, "", ""][place] = _cell(entry, column, choices)
                cells[entry.name, "", ""][place].entry = entry
            for figures in first.figures * setting.of_papers:
                if (value := figures.value(column)) is not None:
                    row = cells.setdefault((figures.model, figures.remark, figures.source), {})
                    row[place] = TableCell(metrics[-1], value, may_be_best=not figures.other_setting)
        notes += [f"On {' '.join([benchmark.title, *label])}, {sentence}" for sentence in own_settings(setting.entries)]
    rows = [
        TableRow(
            name, [own.get(place) or TableCell(metric) for place, metric in enumerate(metrics)], remark, source=source
        )
        for (name, remark, source), own in cells.items()
    ]
    entries = [entry for group in groups for entry in group.entries]
    return PaperGrid("Summary", headings, rows, entries, notes, is_summary=True)


def _by_setting(entries: list[ReportEntry]) -> Iterator[_Setting]:
    """One column serves them all, unless a model comes in several settings. A result that comes twice gets two."""
    shared, split = shared_settings(entries), len({entry.name for entry in entries}) < len(entries)
    found: dict[tuple[tuple[str, ...], int], list[ReportEntry]] = {}
    seen = Counter[tuple[str, tuple[str, ...]]]()
    for entry, parts in zip(entries, differing_settings(entries), strict=True):
        seen[entry.name, (own := tuple(parts) if split else ())] += 1
        found.setdefault((own, seen[entry.name, own]), []).append(entry)
    # A paper's number under a heading such as "frames 4" would claim a setting that it never had.
    yield from (_Setting(members, [*shared, *own], of_papers=not split) for (own, _), members in found.items())
    if split and entries[0].figures:
        yield _Setting(entries[:1], [*shared, "as published"], of_results=False)


def _labels(settings: Sequence[_Setting]) -> Iterator[list[str]]:
    """Each one's settings, without those that are the benchmark's defaults in all of its columns."""
    seen = Counter[tuple[str, ...]]()
    for entries, parts, *_ in settings:
        benchmark = entries[0].benchmark
        rivals = [other.parts for other in settings if other.entries[0].benchmark.name == benchmark.name]
        defaults = entries[0].in_words({option.name: option.default for option in benchmark.options})
        label = [part for part in parts if part not in defaults or not all(part in other for other in rivals)]
        seen[key := (benchmark.name, *label)] += 1
        # The same settings on other data, or a repeat.
        yield label + [f"no. {seen[key]}"] * (seen[key] > 1)


def _cell(entry: ReportEntry, column: Column, choices: Tables) -> TableCell:
    interval = entry.card.intervals.get(column.metric) if choices.intervals and column.group is None else None
    return TableCell(metric_of(column, entry.benchmark), value_of(entry.card, column), interval)


def _choosable(entry: ReportEntry, choices: Tables) -> dict[str, Column]:
    if choices.by_group:
        return {column_name(name): Column(name, name) for own in entry.card.groups.values() for name in own}
    papers = {(column.group, column.metric): column for column in paper_table(entry).columns}
    by_metric = {column_name(name): papers.get((None, name), Column(name, name)) for name in entry.card.metrics}
    return {column_name(column.heading): column for column in papers.values()} | by_metric


def _chosen(entry: ReportEntry, choices: Tables) -> list[Column]:
    known = _choosable(entry, choices)
    return list(dict.fromkeys(known[name] for name in map(column_name, choices.columns) if name in known))


def _require_known_columns(groups: Sequence[Peers], choices: Tables) -> None:
    known = {name for entries, _ in groups for name in _choosable(entries[0], choices)}
    for name in choices.columns:
        if column_name(name) not in known:
            raise wrong_call(f"there is no column {quoted(name)}", suggest(name, sorted(known)))


def _group_columns(entries: Sequence[ReportEntry], choices: Tables) -> list[Column]:
    first = entries[0]
    held = list(dict.fromkeys(name for own in first.card.groups.values() for name in own))
    if not held:
        raise wrong_call(f"{first.benchmark.title} has no groups", "Leave out --by-group.")
    usual = next(
        name for name in (first.card.primary, *(m.name for m in first.benchmark.group_metrics), *held) if name in held
    )
    names = [column.metric for column in _chosen(first, choices)] or [usual]
    groups = dict.fromkeys(group for entry in entries for group in entry.card.groups)
    return [
        Column(f"{group} {name}" if len(names) > 1 else group, name, group)
        for group in groups
        for name in names
        if any(entry.card.groups.get(group, {}).get(name) is not None for entry in entries)
    ]
