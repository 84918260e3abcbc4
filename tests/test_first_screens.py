"""New power stays folded away: no page opens with more controls than it is allowed."""

from pathlib import Path

from ppcore.examples import TEACHERS
from tests.lab import SETTINGS, Lab
from tests.live import SIGN_IN, serving, settle
from tests.support import ROOT
from ui.serving import COOKIE

CONTROLS = Path(__file__).with_name("controls.js").read_text(encoding="utf-8")
WINDOWS = ((1300, 1000), (390, 844))
MOST = {  # in each window, for the owner of a question with six studies
    "questions": (8, 2),
    "new_question": (5, 5),
    "chain": (6, 1),
    "add_study": (15, 8),
    "checks": (8, 7),
    "next_study": (8, 3),
    "record": (6, 6),
    "review": (5, 4),
    "study_data": (7, 3),
    "learn": (10, 10),
    "simulation": (10, 9),
    "classroom": (2, 2),
    "account": (1, 1),
}


def test_no_page_opens_with_more_controls(page, database_url, cheap_hashes):
    assert set(MOST) == {file.stem for file in (ROOT / "pages").glob("*.py")}
    lab, crowded = Lab(database_url), {}
    question = lab.store("owner").register(SETTINGS, TEACHERS.entries[:6])
    addresses = {name: f"{name}?q={question.id}" for name in MOST}
    addresses |= {"questions": "", "study_data": f"study_data?q={lab.question.id}&study=3"}
    with serving(database_url, SIGN_IN) as url:
        page.context.add_cookies(
            [{"name": COOKIE, "value": lab.visitors["owner"].token, "url": url}]
        )
        for name, limits in MOST.items():
            page.goto(f"{url}/{addresses[name]}")
            for (width, height), most in zip(WINDOWS, limits, strict=True):
                page.set_viewport_size({"width": width, "height": height})
                settle(page)
                found = page.evaluate(CONTROLS)
                assert found
                assert "Sign in" not in page.get_by_test_id("stMain").inner_text()
                if len(shown := [label for label, top in found if top < height]) > most:
                    crowded[name, width] = shown
    assert crowded == {}
