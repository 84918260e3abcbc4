"""Drive the app in process, with Streamlit's AppTest."""

from streamlit.testing.v1 import AppTest

from ui.widgets.session import page_file


class App:
    def __init__(self, page="questions", **address):
        self.test = AppTest.from_string("import app; app.main()", default_timeout=60)
        self.run().go(page, **address)

    def go(self, page, **address):
        self.test.switch_page(page_file(page))
        self.test.query_params = address
        return self.run()

    def edit(self, editor, cells):
        """Change cells of a data editor: {row: {column: value}}."""
        state = {"edited_rows": cells, "added_rows": [], "deleted_rows": []}
        self.test.session_state[self.test.data_editor[editor].key] = state
        return self

    def run(self):
        self.test.run()
        assert not self.test.exception, self.test.exception[0].stack_trace
        return self

    def widget(self, label, index=0):
        found = [each for each in self.test.main if getattr(each, "label", None) == label]
        assert found, f"no widget '{label}' on a page that says: {self.text}"
        return found[index]

    def set(self, values, index=0):
        for label, value in values.items():
            widget = self.widget(label, index).set_value(value)
            if not widget.form_id:  # a form's values are sent with its button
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
        kinds = (
            "title",
            "subheader",
            "markdown",
            "caption",
            "text",
            "info",
            "success",
            "warning",
            "error",
        )
        said = [each.value for each in self.test.main if each.type in kinds]
        return "\n".join(said).replace("\\", "").replace("\u2060", "")
