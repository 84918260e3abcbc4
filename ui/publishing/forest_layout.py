"""Draw a forest plot in black and white. All lengths are in points."""

import math
from itertools import groupby
from typing import NamedTuple

from ui.publishing.forest import Forest, Kind, Row, is_one_sided
from ui.publishing.forest_axis import fraction_along, ticks_of, window_of
from ui.publishing.study_columns import in_brief
from ui.publishing.svg import Canvas
from ui.publishing.typesetting import Ruler

_SIZE, _SMALL = 7.0, 6.0  # of type
_LEADING, _PADDING = 8.0, 2.2
_BASELINE = 6.5  # below the top of a line
_MARGIN, _GAP, _BETWEEN_BLOCKS = 2.0, 7.0, 5.0
_LEAST_LABEL, _LEAST_PLOT = 75.0, 130.0  # beside columns of data
_NARROW = 300
_MOST_LABEL_LINES = 3
_LARGEST_SQUARE, _SMALLEST_SQUARE = 7.5, 1.6
_ARROW = 3.6
_BOLD = (Kind.AVERAGE, Kind.AS_REPORTED, Kind.HEADING)
_ACROSS = (Kind.HEADING, Kind.NOTE)


class _Set(NamedTuple):
    """A row, broken into lines. `brief` has its data, where they have no columns."""

    row: Row
    label: list[str]
    brief: list[str]
    estimate: list[str]
    height: float
    space_above: float


def forest_svg(forest: Forest, width: float) -> bytes:
    (page,) = forest_pages(forest, width, math.inf)
    return page


def forest_pages(forest: Forest, width: float, height: float) -> list[bytes]:
    """Draw the plot in parts no higher than `height`, each with the headings and the axis."""
    layout = _Layout(forest, width)
    room = height - layout.draw([], True)[1]
    pages: list[list[_Set]] = [[]]
    left = room
    for together in layout.unbreakable():
        needed = sum(each.space_above + each.height for each in together)
        if needed > left and pages[-1]:
            pages.append([])
            left = room
        pages[-1] += together
        left -= needed
    drawn = (layout.draw(page, page is pages[-1]) for page in pages)
    return [canvas.finished(bottom) for canvas, bottom in drawn]


class _Layout:
    """From the left: labels, data, the plot, estimates and weights."""

    def __init__(self, forest: Forest, width: float) -> None:
        self.forest, self.width, rows = forest, width, forest.rows
        self.ruler, self.window = Ruler(forest.texts), window_of(forest)
        self.largest_share = max((row.share for row in rows if row.share > 0), default=1)
        self.gap = _GAP if width > _NARROW else _GAP * 0.6

        def widest(heading: str, cells: list[tuple[str, Row]]) -> float:
            widths = [self.ruler.width(text, _SIZE, row.kind in _BOLD) for text, row in cells]
            return max([self.ruler.width(heading, _SIZE, True), *widths])

        last = widest(forest.last_heading, [(row.last, row) for row in rows])
        self.estimate_right = width - _MARGIN - (last and last + self.gap)
        estimates = widest(forest.estimate_heading, [(forest.estimate(row), row) for row in rows])
        self.estimate_width = min(estimates, width / 3)
        self.plot_right = self.estimate_right - self.estimate_width - self.gap
        room = self.plot_right - _MARGIN - self.gap

        data = self._with_room_for_groups(
            [
                self.gap + widest(column.heading, [(line[i], r) for r in rows for line in r.data])
                for i, column in enumerate(forest.columns)
            ]
        )
        self.has_columns = room - sum(data) >= _LEAST_LABEL + _LEAST_PLOT
        data = data if self.has_columns else []
        room -= sum(data)
        labels = [(row.label, row) for row in rows if row.kind not in _ACROSS]
        if not self.has_columns:
            labels += [(text, row) for row in rows for text in self._brief(row)]
        self.label_width = min(widest("Study", labels), room * (0.43 if width > _NARROW else 0.5))
        self.data_rights = [
            _MARGIN + self.label_width + sum(data[: i + 1]) for i in range(len(data))
        ]
        self.plot_left = _MARGIN + self.label_width + sum(data) + self.gap

    def _groups(self) -> list[tuple[str, list[int]]]:
        columns = self.forest.columns
        runs = groupby(range(len(columns)), lambda place: columns[place].group)
        return [(name, list(places)) for name, places in runs if name]

    def _with_room_for_groups(self, widths: list[float]) -> list[float]:
        for name, places in self._groups():
            needed = self.gap + self.ruler.width(name, _SIZE, True)
            widths[places[0]] += max(needed - sum(widths[place] for place in places), 0)
        return widths

    def _brief(self, row: Row) -> list[str]:
        return [text for line in row.data if (text := in_brief(line, self.forest.columns))]

    def unbreakable(self) -> list[list[_Set]]:
        """Return the rows in runs that no page ends within: each has at most one study."""
        runs: list[list[_Set]] = [[]]
        for number, block in enumerate(self.forest.blocks):
            for place, row in enumerate(block):
                starts = row.kind in (Kind.STUDY, Kind.SO_FAR, Kind.HEADING)
                if starts and runs[-1] and runs[-1][-1].row.kind is not Kind.HEADING:
                    runs.append([])
                runs[-1].append(self._set(row, _BETWEEN_BLOCKS if number and not place else 0))
        return runs

    def _set(self, row: Row, space_above: float) -> _Set:
        room = self.width - 2 * _MARGIN if row.kind in _ACROSS else self.label_width
        size = _SMALL if row.kind is Kind.NOTE else _SIZE
        label = self.ruler.wrapped(row.label, room, size, row.kind in _BOLD, _MOST_LABEL_LINES)
        briefs = [] if self.has_columns else self._brief(row)
        brief = [line for text in briefs for line in self.ruler.wrapped(text, room, _SMALL)]
        estimate = self.ruler.wrapped(
            self.forest.estimate(row), self.estimate_width, _SIZE, row.kind in _BOLD
        )
        lines = max(len(label) + len(brief), len(row.data) * self.has_columns, len(estimate), 1)
        return _Set(row, label, brief, estimate, lines * _LEADING + _PADDING, space_above)

    def draw(self, rows: list[_Set], is_last: bool) -> tuple[Canvas, float]:
        """Return the drawing and its height."""
        canvas = Canvas(self.width, f"A forest plot of the {self.forest.measure.noun}.")
        top = y = self._headings(canvas)
        placed = []
        for each in rows:
            placed.append((each, y := y + each.space_above + _PADDING))
            y += each.height - _PADDING
        self._guides(canvas, placed, top, bottom := y + _PADDING + 1)
        for each, y in placed:
            self._texts(canvas, each, y)
            self._mark(canvas, each.row, y + _LEADING / 2)
        y = self._axis(canvas, bottom)
        said = [(text, _SIZE) for text in self.forest.results] + [(self.forest.notes, _SMALL)]
        for text, size in said if is_last else [("Continued.", _SMALL)]:
            y += _PADDING
            for line in self.ruler.wrapped(text, self.width - 2 * _MARGIN, size):
                canvas.text(line, _MARGIN, y := y + size + 1.2, size)
        return canvas, y + 2 + _MARGIN

    def _headings(self, canvas: Canvas) -> float:
        forest, y = self.forest, _MARGIN + _BASELINE
        if self.has_columns and self._groups():
            for name, places in self._groups():
                right = self.data_rights[places[-1]]
                left = self.gap + [_MARGIN + self.label_width, *self.data_rights][places[0]]
                canvas.text(name, (left + right) / 2, y, _SIZE, "middle", True)
                canvas.line((left, y + 2.2), (right, y + 2.2), 0.3)
            y += _LEADING + 2
        canvas.text("Study", _MARGIN, y, _SIZE, bold=True)
        for column, right in zip(forest.columns, self.data_rights, strict=False):
            canvas.text(column.heading, right, y, _SIZE, "end", True)
        canvas.text(forest.estimate_heading, self.estimate_right, y, _SIZE, "end", True)
        canvas.text(forest.last_heading, self.width - _MARGIN, y, _SIZE, "end", True)
        if forest.columns and not self.has_columns:
            key = self._key()
            for line in self.ruler.wrapped(key, self.width - 2 * _MARGIN, _SMALL):
                canvas.text(line, _MARGIN, y := y + _LEADING, _SMALL)
        canvas.line((_MARGIN, y + 3), (self.width - _MARGIN, y + 3))
        return y + 3

    def _key(self) -> str:
        """Say what the data under each label are."""
        columns = self.forest.columns
        side = columns[0].side
        line = tuple(each.heading if each.side == side else "" for each in columns)
        key = in_brief(line, columns).replace("Total", "total").replace("Exposure", "exposure")
        return ("Size" if key == "n" else key) + ", treatment vs control" * any(
            each.side == "2" for each in columns
        )

    def _guides(
        self, canvas: Canvas, placed: list[tuple[_Set, float]], top: float, bottom: float
    ) -> None:
        """Rule the null and dot the average, down the plot and around any text in the way."""
        measure, average = self.forest.measure, self.forest.blocks[-1][0].shown
        guides = [(measure.null, "none")] if measure.compares else []
        for value, dashes in guides + ([(average.value, "1 1.6")] if average else []):
            if not 0 <= fraction_along(self.window, value) <= 1:
                continue
            x, start = self._x(value), top
            for each, y in placed:
                size = _SMALL if each.row.kind is Kind.NOTE else _SIZE
                widths = (self.ruler.width(t, size, each.row.kind in _BOLD) for t in each.label)
                if each.row.kind in _ACROSS and _MARGIN + max(widths) + 2 > x:
                    canvas.line((x, start), (x, y), 0.45, dashes)
                    start = y + each.height - _PADDING
            canvas.line((x, start), (x, bottom), 0.45, dashes)

    def _texts(self, canvas: Canvas, each: _Set, top: float) -> None:
        row, y = each.row, top + _BASELINE
        bold, size = row.kind in _BOLD, _SMALL if row.kind is Kind.NOTE else _SIZE
        for number, line in enumerate(each.label):
            canvas.text(line, _MARGIN, y + number * _LEADING, size, bold=bold)
        for number, line in enumerate(each.brief, len(each.label)):
            canvas.text(line, _MARGIN, y + number * _LEADING - 0.8, _SMALL)
        for number, cells in enumerate(row.data):
            for cell, right in zip(cells, self.data_rights, strict=False):
                canvas.text(cell, right, y + number * _LEADING, _SIZE, "end", bold)
        for number, line in enumerate(each.estimate):
            canvas.text(line, self.estimate_right, y + number * _LEADING, _SIZE, "end", bold)
        canvas.text(row.last, self.width - _MARGIN, y, _SIZE, "end", bold)

    def _x(self, value: float) -> float:
        along = min(max(fraction_along(self.window, value), 0), 1)
        return self.plot_left + along * (self.plot_right - self.plot_left)

    def _mark(self, canvas: Canvas, row: Row, y: float) -> None:
        if row.shown is None or math.isnan(row.shown.value):
            return
        x, left, right = map(self._x, row.shown[:3])
        value, lower, upper = (fraction_along(self.window, each) for each in row.shown[:3])
        if row.kind in (Kind.AVERAGE, Kind.AS_REPORTED):
            fill = "#000" if row.kind is Kind.AVERAGE else "#fff"
            if upper > 0 and lower < 1:
                canvas.shape([(left, y), (x, y - 3.4), (right, y), (x, y + 3.4)], fill, 0.5)
        elif row.kind is Kind.PREDICTION:
            left += min(_ARROW - 1, right - left) * (lower < 0)
            right -= min(_ARROW - 1, right - left) * (upper > 1)
            corners = [(left, y - 1.2), (right, y - 1.2), (right, y + 1.2), (left, y + 1.2)]
            canvas.shape(corners, "#999", 0.4)
        else:
            if 0 <= value <= 1 and not is_one_sided(row.shown):
                self._square(canvas, row, x, y)
            canvas.line((left, y), (right, y))
        for is_cut, tip, back in (
            (lower < 0, self.plot_left - 1, _ARROW),
            (upper > 1, self.plot_right + 1, -_ARROW),
        ):
            if is_cut:
                canvas.shape([(tip, y), (tip + back, y - 1.9), (tip + back, y + 1.9)])

    def _square(self, canvas: Canvas, row: Row, x: float, y: float) -> None:
        """Its area follows the weight. It is hollow for a study that has none."""
        side = 3.0
        if row.share > 0:
            side = max(_LARGEST_SQUARE * (row.share / self.largest_share) ** 0.5, _SMALLEST_SQUARE)
        corners = [
            (x + i * side / 2, y + j * side / 2) for i, j in ((-1, -1), (1, -1), (1, 1), (-1, 1))
        ]
        if row.share == 0:
            canvas.shape(corners, "#fff", 0.5)
        else:
            canvas.shape(corners, "#808080" if side > 4 else "#000")
        if side > 4:  # an interval can be narrower than its square
            canvas.line((x, y - 1.3), (x, y + 1.3), 0.5)

    def _axis(self, canvas: Canvas, y: float) -> float:
        measure, taken = self.forest.measure, list[tuple[float, float]]()
        canvas.line((self.plot_left, y), (self.plot_right, y))
        ticks = ticks_of(self.window)
        if measure.compares and self.window.low <= measure.null <= self.window.high:
            ticks = [measure.null, *ticks]
        for tick in sorted(ticks, key=lambda each: abs(self._x(each) - self._x(ticks[0]))):
            x, label = self._x(tick), f"{tick:z,.10g}".replace("-", "−")
            half = self.ruler.width(label, _SIZE) / 2 + 1.5
            if all(abs(x - other) >= half + its_half for other, its_half in taken):
                canvas.line((x, y), (x, y + 2.5))
                canvas.text(label, x, y + 10, _SIZE, "middle")
                taken.append((x, half))
        title = measure.noun.capitalize() + " (log scale)" * self.window.log
        middle = (self.plot_left + self.plot_right) / 2
        canvas.text(title, middle, y := y + 19, _SIZE, "middle", True)
        return self._sides(canvas, y) + 2

    def _sides(self, canvas: Canvas, y: float) -> float:
        """Name each side of the null that is in view, with an arrow pointing its way."""
        null, lowest = self.forest.measure.null, y
        x, in_view = self._x(null), (self.window.low < null, null < self.window.high)
        for text, way, shows in zip(self.forest.favours, (-1, 1), in_view, strict=True):
            if not (text and shows):
                continue
            start, tip = x + 4 * way, x + 26 * way
            canvas.line((start, y + 6), (tip - way, y + 6), 0.5)
            back = tip - way * _ARROW
            canvas.shape([(tip, y + 6), (back, y + 4.4), (back, y + 7.6)])
            room = min(start - _MARGIN if way < 0 else self.width - _MARGIN - start, 150)
            for number, line in enumerate(self.ruler.wrapped(text, room, _SIZE, most_lines=4)):
                baseline = y + 15.5 + number * _LEADING
                canvas.text(line, start, baseline, _SIZE, "end" if way < 0 else "start")
                lowest = max(lowest, baseline)
        return lowest
