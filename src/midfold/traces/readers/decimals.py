"""Tells whether a table's `1.200` is twelve hundred, from the other numbers in it."""

import re

from midfold.files.problems import Unreadable

_WHOLE_COLUMN = re.compile(r"(?i)tokens|token[_ .]?count|(?:in|out)put[_ .]?usage|\.us$")
_NUMBER_COLUMN = re.compile(r"(?i)duration|latency|cost|time|start|(?<![a-z])end")
_NUMBER = re.compile(r"-?\d+[.,][\d.,]{1,40}")
_WITH_MARK = {
    ".": re.compile(r"-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?"),
    ",": re.compile(r"-?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?"),
}


class Decimals:
    """Only columns of amounts are read or changed, since `1.200` elsewhere may be a version."""

    def __init__(self, columns: list[str], delimiter: str) -> None:
        self._whole = {at for at, name in enumerate(columns) if _WHOLE_COLUMN.search(name)}
        self._amounts = {at for at, name in enumerate(columns) if _NUMBER_COLUMN.search(name)}
        self._amounts |= self._whole
        self._delimiter = delimiter
        self._marks: set[str] = set()  # the decimal marks that some cell has shown

    def learn(self, cells: list[str]) -> list[tuple[int, list[str]]]:
        """Gives the place of each amount that has a mark, and the decimal marks that it allows."""
        found = []
        for at in self._amounts:
            if at >= len(cells) or (cell := cells[at]).isdigit() or not _NUMBER.fullmatch(cell):
                continue
            marks = [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(cell)]
            if len(marks) == 2 and at in self._whole and not cell.endswith("000"):
                marks = [mark for mark in marks if mark not in cell]  # A count has no fraction.
            self._marks.update(marks if len(marks) == 1 else ())
            found.append((at, marks))
        return found

    def plain(self, cells: list[str]) -> list[str]:
        """With a decimal point and no grouping. Raises `Unreadable` where either might be meant."""
        for at, marks in self.learn(cells):
            if marks:
                mark = marks[0] if len(marks) == 1 else self._mark_in(cells[at], at)
                cells[at] = cells[at].replace("," if mark == "." else ".", "").replace(",", ".")
        return cells

    def _mark_in(self, cell: str, at: int) -> str:
        if len(self._marks) == 1:
            return next(iter(self._marks))
        # Semicolons are what a spreadsheet writes where the decimal mark is a comma.
        if self._delimiter != ";" and ("." in cell or at in self._whole):
            return "."
        mark = "comma" if "," in cell else "point"
        raise Unreadable(f"the {mark} in {cell} is ambiguous; save numbers with no thousands mark")
