"""Sharing a question: people's roles, and review links."""

import streamlit as st

from db.access import REVIEW, Role
from db.question import Question
from ui.serving import needs_sign_in
from ui.widgets.session import accounts, address_of, shares, visitor

_ROLES = {
    "Viewer: reads, but not participant rows": Role.VIEWER,
    "Editor: also adds, corrects and locks": Role.EDITOR,
    "Owner: also shares, and erases rows": Role.OWNER,
    "No access": None,
}


def share(question: Question) -> None:
    members = shares().members(question.id)
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("People", anchor=False)
        if needs_sign_in():
            _members(question, members)
        else:
            st.write(
                "This app runs without sign-in, so its links work only on this machine. To share a "
                "question, send its bundle, or run the app on a server."
            )
    with right:
        _review_links(question)


def _members(question: Question, members: dict[str, Role]) -> None:
    names = {user.id: user.name for user in accounts().people(visitor())}
    st.text("\n".join(f"{names[each]}: {role.name.lower()}" for each, role in members.items()))
    if Role.OWNER not in members.values():
        st.caption("It has no owner yet, so administrators look after it.")
    with st.form("role", border=False):
        person = st.selectbox("Person", list(names), None, names.__getitem__)
        role = st.selectbox("Role", list(_ROLES))
        if st.form_submit_button("Set the role", type="primary") and person:
            shares().set_role(question.id, person, _ROLES[role])
            st.rerun()


def _review_links(question: Question) -> None:
    st.subheader("Review links", anchor=False)
    st.write(
        "A reviewer needs no account. The link shows this version, read-only, without participant "
        "rows."
    )
    blind = st.checkbox("Hide who made each entry, and the lab's notes", True)
    links = shares().links(question.id, REVIEW)
    exists = any((link.version, link.blind) == (question.version, blind) for link in links)
    if st.button("Make a review link", disabled=exists) and not exists:
        shares().review_link(question.id, question.version, blind)
        st.rerun()
    for link in links:
        with st.container(border=True):
            st.caption(f"Version {link.version}{', blinded' if link.blind else ''}")
            st.code(address_of("review", key=link.key), language=None, wrap_lines=True)
            if st.button("Revoke", key=f"revoke:{link.key}"):
                shares().close(link)
                st.rerun()
