"""The administrator's lists of people and of links that have not been used."""

from datetime import UTC, datetime

import streamlit as st

from db.access import User
from db.accounts import INVITATION_DAYS, Invitation
from ui.widgets.messages import explaining, md, notify
from ui.widgets.session import accounts, address_of, visitor

_ADMINISTRATOR = " :blue-badge[administrator]"


def administer(me: User) -> None:
    st.header("People", anchor=False)
    with st.popover("Invite someone…", type="primary"), explaining():
        _invite()
    for user in accounts().people(visitor()):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(md(user.name) + _ADMINISTRATOR * user.is_admin, width=200)
            if user.id != me.id:
                with st.popover("Manage…", key=f"manage:{user.id}"), explaining():
                    _manage(user)
    if invitations := accounts().invitations(visitor()):
        with st.expander("Links not yet used"):
            for invitation in invitations:
                _unused(invitation)


def _invite() -> None:
    with st.form("invite", clear_on_submit=True, border=False):
        label = st.text_input("Who is it for?", max_chars=60, help="Only administrators see this.")
        as_admin = st.checkbox("As an administrator")
        if st.form_submit_button("Make the link", type="primary"):
            _show_link(accounts().invite(visitor(), as_admin, label))


def _manage(user: User) -> None:
    st.write("Either of these signs them out at once, and ends their password.")
    if st.button("Make a reset link", key=f"reset:{user.id}"):
        _show_link(accounts().reset(visitor(), user.name))
    if st.button("Remove them", key=f"remove:{user.id}"):
        accounts().remove(visitor(), user.id)
        st.rerun()
    st.caption("Their changes stay on the record.")


def _show_link(token: str) -> None:
    st.code(address_of("account/join", token=token), language=None, wrap_lines=True)
    st.caption(
        f"Send this link. It works once, for {INVITATION_DAYS} days, and is not shown again."
    )


def _unused(invitation: Invitation) -> None:
    kind = "Password reset" if invitation.is_reset else "Invitation"
    whom = f" for {md(invitation.label)}" if invitation.label else ""
    until = f"{datetime.fromtimestamp(invitation.expires, UTC):%Y-%m-%d %H:%M} UTC"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"{kind}{whom}, until {until}{_ADMINISTRATOR * invitation.is_admin}", width=460)
        st.button(
            "Withdraw",
            key=f"withdraw:{invitation.digest}",
            on_click=_withdraw,
            args=[invitation],
        )


def _withdraw(invitation: Invitation) -> None:
    """A callback, so that it answers even if the link was used while its button was on screen."""
    with explaining():
        accounts().withdraw(visitor(), invitation.digest)
        notify("Withdrawn. That link no longer works.")
