"""The server around the pages: starting it, guarding requests, and signing in."""

import os
import threading
from functools import cache
from pathlib import Path

import streamlit as st

from db.connection import Database, database_url

ROOT = Path(__file__).parents[2]
LOOPBACK = ("127.0.0.1", "localhost", "::1")
SIGN_IN_VARIABLE = "PPASS_SIGN_IN"
COOKIE = "ppass_session"

_opened, _opening = cache(Database), threading.Lock()


def needs_sign_in() -> bool:
    """Only an app that listens on loopback can do without it, however it was started."""
    return bool(os.environ.get(SIGN_IN_VARIABLE)) or st.get_option("server.address") not in LOOPBACK


def database() -> Database:
    with _opening:
        return _opened(database_url())
