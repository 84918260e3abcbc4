"""A lab head, a reviewer and a lecturer, each from start to finish in Chromium."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from db import changes
from db.bundle import write_bundle
from db.changes import Settings
from ppcore import Model
from ppcore.examples import TEACHERS
from tests import live
from tests.data import csv_of
from tests.lab import PASSWORD, Lab
from tests.live import SIGN_IN, choose, click, fill, serving, settle
from tests.support import ROOT

PUBLISHED = """study,n1,n2,mean1,sd1,mean2,sd2,t,d,estimate,se
A,30,30,5.4,1.1,5.0,1.2,,,,
B,42,40,5.6,1.3,5.1,1.2,,,,
C,25,27,4.9,1.0,4.8,1.1,,,,
D,50,50,,,,,21.0,,,
E,36,35,,,,,1.2,,,
F,80,78,,,,,2.4,,,
G,20,22,,,,,,0.51,,
H,64,61,,,,,,0.18,,
I,33,31,,,,,,0.40,,
J,,,,,,,,,0.27,0.15
K,,,,,,,,,0.44,0.22
L,,,,,,,,,0.09,0.19
"""


def text(page):
    settle(page)
    return page.get_by_test_id("stMain").inner_text()


def go(page, name, role="link"):
    page.get_by_role(role, name=name).first.click()
    settle(page)


def upload(page, way, name, data):
    page.get_by_text(way).click()
    settle(page)
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": data})
    page.wait_for_timeout(300)
    settle(page)


def own_files(folder):
    rng, arm = np.random.default_rng(3), ["drug", "sham"] * 20

    def scores():
        return (rng.normal(5, 1, 40) + np.tile([0.3, 0], 20)).round(2)

    pyreadstat.write_sav(
        pd.DataFrame({"subject": range(40), "arm": arm, "score": scores()}), folder / "a.sav"
    )
    survey = [
        "StartDate,Status,ResponseId,subject,arm,score",
        "Start Date,Response Type,Response ID,Subject,Arm,Score",
    ]
    survey += [f"2020-01-01,IP Address,R_{i},{i},{arm[i]},{y}" for i, y in enumerate(scores())]
    trials = {
        "subject": np.tile(range(40), 3),
        "arm": arm * 3,
        "score": np.r_[scores(), scores(), scores()],
    }
    return {
        "a.sav": (folder / "a.sav").read_bytes(),
        "qualtrics.csv": "\n".join(survey).encode(),
        "trials.csv": csv_of(trials),
    }


def test_a_lab_head_goes_from_papers_and_files_to_a_locked_prior(page, database_url, tmp_path):
    with serving(database_url) as url:
        page.goto(url)
        click(page, "Register a question")
        fill(page, {"Title": "Does the drug raise scores?"})
        choose(page, "How is the effect measured?", "Standardised mean difference")
        click(page, "Register, then add a study")
        upload(page, "A table of studies", "papers.csv", PUBLISHED.encode())
        click(page, "Add 12 studies")
        for number, (name, data) in enumerate(own_files(tmp_path).items()):
            go(page, "Add a study")
            upload(page, "Participant data", name, data)
            if not number:
                choose(page, "Outcome", "score")
                page.keyboard.press("Escape")
                choose(page, "What is compared?", "arm")
                choose(page, "Control level", "sham")
            fill(page, {"Label": f"Ours, from {name}"})
            click(page, "Add 1 study to the chain")
        assert "After 15 studies" in text(page)
        go(page, "Checks")
        assert "D conflicts with the prior passed to it" in text(page)
        go(page, "P-values", "tab")
        click(page, "See why")
        click(page, "See what was entered for D")
        page.get_by_text("Correct it").click()
        fill(page, {"t": "2.10", "Reason": "The decimal point had slipped"})
        click(page, "Save the correction")
        go(page, "Chain")
        assert re.search(r"is about 0\.[23]", text(page))
        go(page, "Next study")
        assert "Expect a 95% interval" in text(page)
        go(page, "Lock it", "tab")
        click(page, "Lock this prior")
        assert "through 15 studies" in page.get_by_test_id("stCode").inner_text()
        go(page, "Chain")
        with page.expect_download() as figure:
            click(page, "Figure (PNG)")
        assert figure.value.path().read_bytes().startswith(b"\x89PNG")
        go(page, "Review")
        go(page, "Report and bundle", "tab")
        with page.expect_download() as download:
            click(page, "Report (HTML)")
    report = download.value.path().read_text(encoding="utf-8")
    assert all(part in report for part in ("15 studies", "decimal point had slipped", "<img"))


def test_a_reviewer_finds_the_tuning_from_a_link_or_a_file(new_page, database_url, store):
    question = store.register(Settings("Expectations", Model.of("smd")), TEACHERS.entries[:6])
    question = store.lock_prior(question, 1, 0, "We will use this prior.")
    question = store.add_studies(question.id, [replace(TEACHERS.entries[6], lock=question.version)])
    question = store.change(question, [changes.exclude(4)], "It looked odd")
    by_link, by_file = new_page(), new_page()
    with serving(database_url) as url:
        by_file.goto(url)
        upload(by_file, "Open a bundle from another lab", "b.json", write_bundle(question))
        by_file.get_by_text("Changed afterwards").wait_for()
        assert (
            TEACHERS.entries[2].label
            in by_file.get_by_text("Changed afterwards").locator("..").inner_text()
        )
    key = Lab(database_url).sharing("admin").review_link(question.id, question.version, True).key
    with serving(database_url, SIGN_IN) as url:
        by_link.goto(f"{url}/review?key={key}")
        assert (
            "It looked odd" in by_link.get_by_text("Changed afterwards").locator("..").inner_text()
        )
        go(by_link, "Try it yourself", "tab")
        before = by_link.locator(".st-key-answer").inner_text()
        choose(by_link, "Leave out studies", f"1. {TEACHERS.entries[0].label}")
        assert by_link.locator(".st-key-answer").inner_text() != before
        assert "tester" not in by_link.content()


def test_a_lecturer_sets_up_a_server_and_teaches_a_class(new_page, database_url, capfd):
    page, phone = new_page(), new_page(390)
    with serving(database_url, SIGN_IN) as url:
        page.goto(re.search(r"administrator at (\S+)", capfd.readouterr().out)[1])
        page.get_by_label("Name").fill("Lecturer")
        page.get_by_label("Password").fill(PASSWORD)
        click(page, "Create your account")
        click(page, "Register a question")
        fill(page, {"Title": "Our class"})
        choose(page, "How is the effect measured?", "Standardised mean difference")
        click(page, "Register, then add a study")
        page.goto(f"{url}/learn")
        for _ in range(3):
            click(page, "It was blue")
        assert "0.947" in text(page)
        page.goto(f"{url}/classroom")
        click(page, "Open the class")
        phone.goto(page.locator("code").inner_text())
        fill(phone, {"Your name or team": "Back row"})
        click(phone, "Add my study")
        assert "Your study is in the chain" in text(phone)
        page.get_by_text("After 1 study").wait_for()
        page.goto(f"{url}/learn?section=5. When passing misleads")
        page.get_by_text("null results go unpublished").click()
        page.get_by_text("Missing studies").wait_for()
        page.goto(f"{url}/account")
        click(page, "Sign out, or change your password")
        with page.expect_navigation():
            page.get_by_role("button", name="Sign out", exact=True).click()
        assert "Sign in to see" in text(page)
        page.get_by_role("link", name="Sign in").click()
        page.get_by_label("Name").fill("lecturer")
        page.get_by_label("Password").fill(PASSWORD)
        click(page, "Sign in")
        assert "Our class" in text(page)


@pytest.mark.parametrize("name", sorted(file.stem for file in (ROOT / "pages").glob("*.py")))
def test_a_direct_link_as_the_first_request_shows_a_stranger_nothing(
    name, page, database_url, store
):
    question = store.register(Settings("Secret", Model.of("smd")), TEACHERS.entries[:1])
    with live.serving(database_url, SIGN_IN) as url:
        page.goto(f"{url}/{name}?q={question.id}&study=2")
        assert ("An urn holds" if name == "learn" else "Sign in to see") in text(page)
        assert "Secret" not in page.content()
