"""Invitations, sign-in, and the ways that a sign-in ends."""

import time

import pytest

from cli import main
from db.access import AccessError, SignedIn
from db.accounts import INVITATION_DAYS, SESSION_DAYS
from ppcore import InputError
from tests.lab import PASSWORD, Lab


@pytest.fixture
def lab(either_url, cheap_hashes):
    return Lab(either_url)


def later(monkeypatch, seconds):
    then = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: then)


def test_an_invitation_works_once_and_expires(lab, monkeypatch):
    assert lab.accounts.first_invitation() is None
    used, unused = (lab.accounts.invite(lab.visitors["admin"]) for _ in range(2))
    for name, password, cause in (("OWNER", PASSWORD, "taken"), ("new", "short", "10 to")):
        with pytest.raises(InputError, match=cause):
            lab.accounts.accept(used, name, password)
    assert not lab.accounts.user(SignedIn(lab.accounts.accept(used, "new", PASSWORD))).is_admin
    with pytest.raises(AccessError, match="used"):
        lab.accounts.accept(used, "again", PASSWORD)
    later(monkeypatch, INVITATION_DAYS * 86_400 + 1)
    with pytest.raises(AccessError, match="expired"):
        lab.accounts.accept(unused, "late", PASSWORD)


def test_only_an_administrator_invites_and_removes(lab):
    for name, visitor in lab.visitors.items():
        if name != "admin":
            with pytest.raises(AccessError):
                lab.accounts.invite(visitor)
            with pytest.raises(AccessError):
                lab.accounts.remove(visitor, lab.ids["viewer"])


def test_only_an_administrator_resets_lists_and_withdraws(lab):
    lab.accounts.invite(admin := lab.visitors["admin"])
    (invitation,) = lab.accounts.invitations(admin)
    for visitor in (each for each in lab.visitors.values() if each != admin):
        for method, arguments in (
            (lab.accounts.reset, ["viewer"]),
            (lab.accounts.invitations, []),
            (lab.accounts.withdraw, [invitation.digest]),
        ):
            with pytest.raises(AccessError):
                method(visitor, *arguments)
    with pytest.raises(InputError, match="your own"):
        lab.accounts.reset(admin, "admin")


def test_a_link_is_listed_until_it_is_used_withdrawn_or_expired(lab, monkeypatch):
    accounts, admin = lab.accounts, lab.visitors["admin"]
    withdrawn, reset = accounts.invite(admin, True, "Dana"), accounts.reset(admin, "viewer")
    accounts.invite(admin)
    listed = accounts.invitations(admin)
    assert [each[1:4] for each in listed] == [
        ("", False, False),
        ("viewer", False, True),
        ("Dana", True, False),
    ]
    accounts.withdraw(admin, listed[2].digest)
    for token in (withdrawn, listed[0].digest):
        with pytest.raises(AccessError, match="withdrawn"):
            accounts.accept(token, "Dana", PASSWORD)
    accounts.accept(reset, "", PASSWORD)
    with pytest.raises(InputError, match="already been used"):
        accounts.withdraw(admin, listed[1].digest)
    assert accounts.invitations(admin) == listed[:1]
    later(monkeypatch, INVITATION_DAYS * 86_400 + 1)
    assert accounts.invitations(admin) == []


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(lab):
    accounts, owner, new = lab.accounts, lab.visitors["owner"], "another long password"
    with pytest.raises(InputError, match="10 to"):
        accounts.change_password(owner, PASSWORD, "short", "here")
    for cause in ["not your current"] * 5 + ["Too many"]:
        with pytest.raises(AccessError, match=cause):
            accounts.change_password(owner, "a guess", new, "there")
    assert accounts.user(SignedIn(accounts.change_password(owner, PASSWORD, new, "here")))
    for visitor in (owner, lab.visitors["reviewer"]):
        with pytest.raises(AccessError, match="Sign in"):
            accounts.change_password(visitor, new, PASSWORD, "here")
    with pytest.raises(AccessError, match="do not match"):
        accounts.sign_in("owner", PASSWORD, "here")
    assert accounts.sign_in("owner", new, "here")


def test_a_sign_in_ends_on_sign_out_removal_and_expiry(lab, monkeypatch):
    token = lab.accounts.sign_in(" Owner", PASSWORD, "here")
    assert lab.accounts.user(SignedIn(token)).name == "owner"
    lab.accounts.sign_out(token)
    for ended in (SignedIn(token), lab.visitors["removed"]):
        with pytest.raises(AccessError, match="Sign in"):
            lab.accounts.user(ended)
    with pytest.raises(AccessError, match="do not match"):
        lab.accounts.sign_in("removed", PASSWORD, "here")
    later(monkeypatch, SESSION_DAYS * 86_400 + 1)
    with pytest.raises(AccessError, match="Sign in"):
        lab.accounts.user(lab.visitors["owner"])


def test_guessing_is_stopped_without_locking_the_owner_out(lab, monkeypatch):
    for _ in range(5):
        with pytest.raises(AccessError, match="do not match"):
            lab.accounts.sign_in("owner", "a guess", "there")
    with pytest.raises(AccessError, match="Too many"):
        lab.accounts.sign_in("owner", PASSWORD, "there")
    assert lab.accounts.sign_in("owner", PASSWORD, "here")
    later(monkeypatch, 16 * 60)
    assert lab.accounts.sign_in("owner", PASSWORD, "there")


def test_a_password_is_reset_from_the_command_line(lab, either_url, capsys):
    assert main(["reset-password", "admin", "--database", either_url]) == 0
    token = capsys.readouterr().out.split("token=")[1].strip()
    with pytest.raises(AccessError):
        lab.accounts.user(lab.visitors["admin"])
    with pytest.raises(AccessError, match="do not match"):
        lab.accounts.sign_in("admin", PASSWORD, "here")
    lab.accounts.accept(token, "", "another long password")
    session = SignedIn(lab.accounts.sign_in("admin", "another long password", "here"))
    assert lab.accounts.user(session).is_admin
