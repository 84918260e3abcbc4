"""What people see. `text`, `charts`, `report` and `command` are free of Streamlit."""
