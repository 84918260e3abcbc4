"""A simulation's cells as text."""

from ppcore.simulation.grid import METRICS, Cell, published
from ui.text.chain_text import aligned


def printed_cells(cells: list[Cell], beside_the_paper: bool) -> str:
    """Published values, where wanted and known, follow ours in brackets."""
    place = "method", "true_effect", "participant_sd"
    known = {tuple(cell[name] for name in place): cell for cell in published() if beside_the_paper}
    rows = []
    for cell in cells:
        theirs = known.get(tuple(cell[name] for name in place), {})
        row = {name: str(cell[name]) for name in place}
        for name in METRICS:
            ours = "–" if cell[name] is None else f"{cell[name]:z.3f}"
            row[name] = ours + (f" ({theirs[name]:z.3f})" if name in theirs else "")
        rows.append(row)
    return "\n".join(aligned(rows))
