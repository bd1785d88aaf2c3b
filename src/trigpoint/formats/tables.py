"""Delimited tables as spreadsheets save them: any usual separator, title rows, any header case, respelt ids."""

import csv
import io
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from trigpoint.core.problems import InputError, Place, quoted, refusal

DELIMITERS = ",;\t|"
MOST_TITLE_ROWS = 20
# As many as a spreadsheet has.
MOST_COLUMNS = 16_384

# The apostrophe is among them so that a reader can always undo the guard by dropping one.
_FORMULA_STARTS = ("=", "+", "-", "@", "'")
_CELL_LIMIT_LOCK = threading.Lock()
_GAP = re.compile(r"[\s-]+")
_NUMBER = re.compile(r"[+-]?(\d+(?:[.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)

# Not 2,000 or 2.000, which may be two thousand.
_WHOLE = re.compile(r"\+?0*(\d+?)(?![.,]000\Z)([.,]0*)?", re.ASCII)


@dataclass(frozen=True)
class ParsedTable:
    # Empty for a workbook's sheet.
    delimiter: str
    # The line on which each row starts, and its cells, unstripped, by lower-case column name.
    rows: list[tuple[int, dict[str, str]]]


class NoHeaderError(InputError):
    """The file is not the table that was asked for, though it may be a sound one."""

    @classmethod
    def of(cls, required: Sequence[str], where: Place, found: str) -> "NoHeaderError":
        message = f"no header row names the columns {', '.join(required)}: {found}"
        return cls(
            *refusal("bad-table", where, message, f"Start the table with the row {','.join(required)}.").problems
        )


def column_name(header: str) -> str:
    return _GAP.sub("_", header.strip().lstrip("\ufeff").lower())


def parse_table(
    text: str, required: Sequence[str], where: Place, *, otherwise: Sequence[Sequence[str]] = ()
) -> ParsedTable:
    """The table whose header row has the required columns, or else those of one of the other layouts."""
    with _long_cells():
        delimiter, header_line, header, required = _find_header(text, (required, *otherwise), where)
        spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
        rows = _rows(text, delimiter, where, header_line, spaced)
        return build_table(header, header_line, rows, required, f"{where}, line", delimiter)


def header_columns(cells: Sequence[str], layouts: Sequence[Sequence[str]]) -> Sequence[str] | None:
    """The first layout whose columns these cells name."""
    names = {column_name(cell).strip('"') for cell in cells}
    return next((layout for layout in layouts if names.issuperset(layout)), None)


def build_table(
    header: Sequence[str],
    header_line: int,
    lines: Iterable[tuple[int, list[str]]],
    required: Sequence[str],
    place: str,
    delimiter: str,
) -> ParsedTable:
    """Numbered rows by column name, without blank rows and repeats of the header. A number follows `place`."""
    names = [column_name(cell.replace('"', "")) for cell in header]
    for name in required:
        if names.count(name) > 1:
            raise refusal("bad-table", f"{place} {header_line}", f"two columns are named {name}", "Keep one.")
    # A header that ends in separators names nothing there, so a split cell must not hide under it.
    while delimiter and not names[-1]:
        names.pop()
    positions = {name: position for position, name in enumerate(names)}
    rows = []
    for line, cells in lines:
        row = {name: cells[position] if position < len(cells) else "" for name, position in positions.items()}
        if not any(map(str.strip, cells)) or all(column_name(row[name]) == name for name in required):
            continue
        if any(map(str.strip, cells[len(names) :])):
            message = f"this row has {len(cells)} cells and the header has {len(names)}"
            fix = f"Put double quotes around cells that hold {quoted(delimiter)}."
            raise refusal("bad-table", f"{place} {line}", message, fix)
        rows.append((line, row))
    return ParsedTable(delimiter, rows)


def parse_number(cell: str) -> float | None:
    """A number with a decimal point or comma, for columns too small to have thousands; else None."""
    cell = cell.strip().replace("\N{MINUS SIGN}", "-")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def encode_csv(rows: Sequence[Mapping[str, object]]) -> str:
    """Write rows as CSV with a header of all their keys. No cell is run as a formula."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    # Quoted text stays in one cell even where a spreadsheet splits at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows([escape_formula(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()


def escape_formula(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if risky else cell


@contextmanager
def _long_cells() -> Iterator[None]:
    """A model's reasoning can outgrow the csv module's 128 kB a cell. The limit is global, so it is put back."""
    with _CELL_LIMIT_LOCK:
        before = csv.field_size_limit(2**31 - 1)
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _find_header(
    text: str, layouts: Sequence[Sequence[str]], where: Place
) -> tuple[str, int, list[str], Sequence[str]]:
    lines = list(islice(io.StringIO(text, newline=None), MOST_TITLE_ROWS + 1))
    for number, line in enumerate(lines, 1):
        for delimiter in DELIMITERS:
            header = next(csv.reader([line], delimiter=delimiter), [])
            if len(header) <= MOST_COLUMNS and (required := header_columns(header, layouts)):
                return delimiter, number, header, required
    first = next((line.strip() for line in lines if line.strip()), None)
    found = "the file is empty" if first is None else f"the file starts with {quoted(first)}"
    raise NoHeaderError.of(layouts[0], where, found)


def _rows(text: str, delimiter: str, where: Place, after: int, spaced: bool) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text, newline=""), after, None)
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=spaced)
    start = after + 1
    try:
        for cells in reader:
            yield start, cells
            start = after + reader.line_num + 1
    except csv.Error as error:
        fix = "Close the quote, and double each quote inside a quoted cell."
        raise refusal("bad-table", f"{where}, line {start}", f"this row's quotes are broken ({error})", fix) from error


def normal_id(value: object) -> str | None:
    """One spelling for 17, "17", 17.0 and "017"; other text is only stripped. None if it can be no id."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int):
        return None
    text = str(value).strip()
    if text.isdecimal() and text[0] != "0":
        return text
    whole = _WHOLE.fullmatch(text) if len(text) < 40 else None
    return whole[1] if whole else text or None
