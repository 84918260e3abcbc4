"""Register a question."""

import streamlit as st

from ui.forms.settings_form import SettingsForm
from ui.screens.add_study.second_outcome import LIKE
from ui.widgets.draft import Draft
from ui.widgets.messages import md
from ui.widgets.session import store

st.title("Register a question", anchor=False)
like = store().question(st.query_params[LIKE]) if LIKE in st.query_params else None
address = {LIKE: like.id} if like else {}
if like:
    st.caption(md(f"For a second outcome of the studies in “{like.settings.title}”."))
draft = Draft(f"new-question:{like and like.id}", then="add_study")
form = SettingsForm(draft, like=like.settings if like else None)
label = "Register, then add the results" if like else "Register, then add a study"
if st.button(label, type="primary", key=draft.key("register")):
    registered = store().register(form.settings(), token=draft.token)
    draft.finish(registered, "Registered.", None, **address)
draft.discard_button("Clear the form")
