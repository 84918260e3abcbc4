"""Words, charts and widgets. Only `ui.widgets` and `ui.server` import Streamlit."""
