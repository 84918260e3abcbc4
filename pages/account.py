"""Who is signed in, and for an administrator, everyone else."""

import streamlit as st

from ui.screens.account import people
from ui.widgets.messages import md
from ui.widgets.session import accounts, visitor

me = accounts().user(visitor())
st.title("Account", anchor=False)
if me:
    st.markdown(f"You are signed in as **{md(me.name)}**.")
    if st.query_params.pop("password", None):
        st.toast("Your password is changed.", icon=":material/check_circle:")
    st.popover("Sign out, or change your password…").html(
        '<form method="post" action="/account/sign-out">'
        '<button class="action">Sign out</button> &emsp; '
        '<a href="/account/password" style="color: inherit">Change your password</a></form>'
    )
    if me.is_admin:
        people.administer(me)
