"""Register a question."""

import streamlit as st

from ui.forms.settings_form import SettingsForm
from ui.widgets.draft import Draft
from ui.widgets.session import store

st.title("Register a question", anchor=False)
draft = Draft("new-question", then="add_study")
form = SettingsForm(draft)
if st.button("Register, then add a study", type="primary", key=draft.key("register")):
    draft.finish(store().register(form.settings(), token=draft.token), "Registered.")
