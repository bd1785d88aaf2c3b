"""Tables in .xlsx workbooks, read within a bound on memory."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from xml.parsers import expat

from python_calamine import CalamineWorkbook, SheetTypeEnum

from trigpoint.core.problems import InputError, refusal
from trigpoint.formats.bounded_zip import BoundedZip, damaged
from trigpoint.formats.tables import (
    MOST_TITLE_ROWS,
    NoHeaderError,
    ParsedTable,
    build_table,
    column_name,
    header_columns,
)

CELL_BYTES = 256
_ELEMENTS_BETWEEN_CHECKS = 100_000
_CELL_NAME = re.compile(r"([A-Za-z]{1,3})([0-9]{1,7})")


def is_workbook(book: BoundedZip) -> bool:
    return any(member.filename.replace("\\", "/").lower() == "xl/workbook.xml" for member in book.members)


def read_sheets(book: BoundedZip, layouts: Sequence[Sequence[str]], undated: Sequence[str]) -> dict[str, ParsedTable]:
    """By sheet name, each table whose header has the columns of one of the layouts, with cells as text.

    A date in one of the `undated` columns is refused: the spreadsheet made it out of something else.
    """
    tables = {}
    for name, grid in _grids(book, sheet_bytes=_require_affordable(book)):
        for number, cells in enumerate(grid[: MOST_TITLE_ROWS + 1], 1):
            header = [_text(cell) for cell in cells]
            if required := header_columns(header, layouts):
                where = f"{book.path}, sheet {name!r}, row"
                for column, title in enumerate(header):
                    if column_name(title) in undated:
                        _refuse_dates([row[column] for row in grid[number:]], where, number + 1)
                rows = ((line, [_text(cell) for cell in row]) for line, row in enumerate(grid[number:], number + 1))
                tables[name] = build_table(header, number, rows, required, where, delimiter="")
                break
    if not tables:
        raise NoHeaderError.of(layouts[0], book.path, "no sheet has one")
    return tables


def _grids(book: BoundedZip, sheet_bytes: int) -> list[tuple[str, list[list[Any]]]]:
    try:
        # From an open file, since given a path the library goes by the suffix.
        with book.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            names = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            # Any number of sheets may be the same part.
            book.require_room(len(names) * sheet_bytes)
            return [(name, workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)) for name in names]
    except (InputError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in the library's Rust is no Exception
        raise damaged(book.path, error) from error


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _refuse_dates(cells: Sequence[object], where: str, first_row: int) -> None:
    for number, cell in enumerate(cells, first_row):
        if not isinstance(cell, str | int | float):
            message = f"the spreadsheet has turned this cell into a date or time ({cell})"
            raise refusal("bad-table", f"{where} {number}", message, "Format the column as text and fill it again.")


def _require_affordable(book: BoundedZip) -> int:
    """Refuse a workbook that would outgrow the limits. Returns the most bytes that one sheet can cost.

    The spreadsheet library fills a grid out to the farthest cell and copies a shared text into each cell that uses it.
    So a few kilobytes can ask for terabytes, and a failed allocation ends the process with no exception to catch.
    """
    tally = _Tally(book)
    for member in book.members:
        content = book.read(member)
        # A sheet may have any name.
        if b"sheetData" in content or "sharedstrings" in member.filename.lower():
            try:
                tally.add_part(content)
            except (expat.ExpatError, LookupError, ValueError) as error:
                raise damaged(book.path, error) from error
    copies = sum(size * tally.text_uses[index] for index, size in enumerate(tally.text_sizes))
    book.require_room((tally.elements + tally.declared_texts + tally.largest_part) * CELL_BYTES + copies)
    return tally.largest_part * CELL_BYTES + copies


class _Tally:
    def __init__(self, book: BoundedZip) -> None:
        self.book = book
        self.elements = self.declared_texts = 0
        self.row = self.column = self.height = self.width = self.largest_part = 0
        self.text_sizes: list[int] = []
        self.text_uses: Counter[int] = Counter()
        self.in_text = self.in_shared_cell = False

    def add_part(self, content: bytes) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.CharacterDataHandler = self._characters
        parser.StartDoctypeDeclHandler = self._refuse_doctype
        before = self.elements
        parser.Parse(content, True)
        self.largest_part = max(
            self.largest_part, self.height * self.width, self.elements - before, len(content) // CELL_BYTES
        )
        self.row = self.column = self.height = self.width = 0
        self.in_text = self.in_shared_cell = False

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self.elements += 1
        if self.elements % _ELEMENTS_BETWEEN_CHECKS == 0:
            self.book.require_room(self.elements * CELL_BYTES)
        tag = name.rpartition(":")[2]
        if tag == "c":
            self._add_cell(attributes.get("r"))
            self.in_shared_cell = attributes.get("t") == "s"
        elif tag == "v" and self.in_shared_cell:
            # The library takes an index that it cannot read for the first text.
            self.text_uses[0] += 1
        elif tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag == "si":
            self.text_sizes.append(0)
            self.in_text = True
        elif tag == "sst":
            self.declared_texts += abs(int(attributes.get("uniqueCount", 0)))

    def _add_cell(self, name: str | None) -> None:
        if name is None:
            row, self.column = self.row, self.column + 1
        elif parts := _CELL_NAME.fullmatch(name):
            row, self.column = int(parts[2]), _column_number(parts[1])
        else:
            raise ValueError(f"no cell is named {name}")
        self.height, self.width = max(self.height, row, 1), max(self.width, self.column)

    def _characters(self, text: str) -> None:
        if self.in_text:
            self.text_sizes[-1] += len(text)
        elif self.in_shared_cell and text.strip().isdecimal() and (index := int(text)):
            self.text_uses[index] += 1

    def _refuse_doctype(self, *_declaration: object) -> None:
        raise ValueError("a workbook has no DOCTYPE")


@lru_cache(maxsize=256)
def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper())))
