"""Words, charts and widgets. Only `ui.widgets` and `ui.serving` import Streamlit."""
