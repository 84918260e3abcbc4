"""Drive the app in process, with Streamlit's AppTest."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from streamlit.testing.v1 import AppTest

from tests.support import ROOT


@cache
def _entry_script():
    """AppTest cannot call an `st.App` function, so a script beside a copy of the pages does."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    shutil.copytree(ROOT / "pages", folder / "pages")
    (folder / "entry.py").write_text("import app; app.main()")
    return folder / "entry.py"


class App:
    def __init__(self, page="questions", **address):
        self.test = AppTest.from_file(_entry_script(), default_timeout=60)
        self.run().go(page, **address)

    def go(self, page, **address):
        self.test.switch_page(f"pages/{page}.py")
        self.test.query_params = address
        return self.run()

    def edit(self, editor, cells):
        """Change cells of a data editor: {row: {column: value}}."""
        state = {"edited_rows": cells, "added_rows": [], "deleted_rows": []}
        self.test.session_state[self.test.data_editor[editor].key] = state
        return self

    def run(self):
        self.test.run()
        assert not self.test.exception
        return self

    def widget(self, label, index=0):
        found = [each for each in self.test.main if getattr(each, "label", None) == label]
        assert found, f"no widget '{label}' on a page that says: {self.text}"
        return found[index]

    def set(self, values, index=0):
        for label, value in values.items():
            self.widget(label, index).set_value(value)
            self.run()
        return self

    def click(self, label):
        self.widget(label).click()
        return self.run()

    def upload(self, name, data):
        self.test.file_uploader[0].upload(name, data)
        return self.run()

    @property
    def text(self):
        kinds = ("title", "markdown", "caption", "text", "info", "success", "warning", "error")
        said = [each.value for each in self.test.main if each.type in kinds]
        return "\n".join(said).replace("\\", "").replace("\u2060", "")
