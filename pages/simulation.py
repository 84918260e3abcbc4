"""The paper's simulation, and what it left open."""

import streamlit as st

from ui.screens.simulation import simulation_view
from ui.widgets.address import sections

st.title("Simulation lab", anchor=False)
st.write(
    "Brand et al. (2019) simulated 60 studies of 80 people and analysed them five ways. "
    "Rerun that with this app's own fitting, or change what they held fixed."
)
SECTIONS = {
    "One literature": simulation_view.one_literature,
    "The whole grid": simulation_view.whole_grid,
}
sections(SECTIONS, simulation_view.chosen_setup())
