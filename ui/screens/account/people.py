"""The administrator's list of people."""

import streamlit as st

from db.access import User
from db.accounts import INVITATION_DAYS
from ui.widgets.messages import md
from ui.widgets.session import accounts, address_of, visitor


def administer(me: User) -> None:
    st.header("People", anchor=False)
    as_admin = st.checkbox("As an administrator")
    if st.button("Invite someone", type="primary"):
        st.code(
            address_of("account/join", token=accounts().invite(visitor(), as_admin)),
            language=None,
            wrap_lines=True,
        )
        st.caption(
            f"Send this link. It works once, for {INVITATION_DAYS} days, and is not shown again."
        )
    for user in accounts().people(visitor()):
        with st.container(horizontal=True, vertical_alignment="center"):
            badge = " :blue-badge[administrator]" if user.is_admin else ""
            st.markdown(md(user.name) + badge, width=200)
            if user.id != me.id:
                with st.popover("Remove…", key=f"remove:{user.id}"):
                    st.write("They are signed out at once. Their changes stay on the record.")
                    if st.button("Remove them", key=f"confirm:{user.id}"):
                        accounts().remove(visitor(), user.id)
                        st.rerun()
