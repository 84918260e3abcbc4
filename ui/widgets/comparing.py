"""Several results against the first of them."""

import streamlit as st

from ppcore.chain import Chain
from ppcore.checks.sensitivity import Results, conclusion
from ppcore.errors import InputError
from ui.charts.intervals import interval_plot
from ui.text.numbers import all_shown
from ui.widgets.messages import md
from ui.widgets.pictures import draw


def compare(chain: Chain, results: Results, description: str) -> None:
    """Draw results against the first, and say which change its conclusion."""
    rows = all_shown(results, chain.model)
    sides = {name: conclusion(summary, chain.model) for name, summary in results.items() if summary}
    if not rows:
        raise InputError("The priors are too vague for an answer here.")
    first = next(iter(rows))
    if chain.model.measure.compares and len(rows) > 1:
        changed = [name for name, side in sides.items() if side != sides[first]]
        st.markdown(
            md(
                f"The conclusion is different for “{'”, “'.join(changed)}”."
                if changed
                else "The conclusion does not change."
            )
        )
    draw(interval_plot(rows, chain.model.measure, description, first))
