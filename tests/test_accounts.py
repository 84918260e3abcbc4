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
