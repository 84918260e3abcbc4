"""A simulation's settings and cells as text."""

from ppcore.simulation.grid import METRICS, Cell, published
from ppcore.simulation.setup import Setup
from ui.text.chain_text import aligned
from ui.text.numbers import counted


def design(setup: Setup) -> str:
    """Say what each literature is like, whatever its effect and participants' SD."""
    return (
        f"{counted(setup.studies)} of {setup.participants:,} people and {setup.trials:,} trials, "
        f"τ = {setup.tau:g}, publication bias {setup.bias:.0%}, inflation {setup.inflation:g}"
    )


def left_out(count: int, total: int) -> str:
    return f"Left out as too extreme to fit quickly: {count:,} of {counted(total)}."


def printed_cells(cells: list[Cell], beside_the_paper: bool) -> str:
    """Published values, where wanted and known, follow ours in brackets."""
    place = "method", "true_effect", "participant_sd"
    known = {tuple(cell[name] for name in place): cell for cell in published() if beside_the_paper}
    rows, any_left_out = [], any(cell["left_out"] for cell in cells)
    for cell in cells:
        theirs = known.get(tuple(cell[name] for name in place), {})
        row = {name: str(cell[name]) for name in place}
        for name in METRICS:
            ours = "–" if cell[name] is None else f"{cell[name]:z.3f}"
            row[name] = ours + (f" ({theirs[name]:z.3f})" if name in theirs else "")
        rows.append(row | ({"left_out": str(cell["left_out"])} if any_left_out else {}))
    return "\n".join(aligned(rows))
