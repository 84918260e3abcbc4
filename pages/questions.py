"""Every question with its current answer, and the examples."""

import streamlit as st

from ppcore.examples import EXAMPLES, TEACHERS
from ui.screens.questions.question_list import example_cards, listing
from ui.widgets.bundles import bundle_upload
from ui.widgets.session import page_file, store

ids = list(store().titles())
st.title("Questions" if ids else "Posterior Passing", anchor=False)
st.write(
    "Let evidence add up. What one study concludes (its *posterior*) becomes the starting point "
    "(the *prior*) of the next, so the end of the chain holds everything known so far."
)
if st.button("Register a question", type="primary", icon=":material/add:"):
    st.switch_page(page_file("new_question"))
listing()
st.header("Real examples" if ids else "Or see a real chain first", anchor=False)
example_cards(*(each for each in EXAMPLES if each is not TEACHERS))
with st.expander("Open a bundle from another lab, or one more example"):
    bundle_upload()
    example_cards(TEACHERS)
