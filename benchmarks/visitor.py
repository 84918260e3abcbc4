"""A signed-in visitor who speaks to the server as a browser does, without drawing anything."""

import random
import time
from typing import Any

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from ui.serving import COOKIE


class Visitor:
    def __init__(self, address: str, token: str) -> None:
        self.socket = connect(
            f"ws{address[4:]}/_stcore/stream",
            additional_headers={"Cookie": f"{COOKIE}={token}"},
            proxy=None,
            max_size=None,
            open_timeout=60,
        )
        self.waits: list[float] = []
        self._widgets: dict[str, Any] = {}
        self._values: dict[str, Any] = {}
        self._page = self._query = ""

    def open(self, page: str, query: str = "") -> None:
        self._page, self._query, self._values = page, query, {}
        self._rerun()

    def type(self, label: str, text: str) -> None:
        self._values[self._widgets[label].id] = {"string_value": text}
        self._rerun()

    def slide(self, label: str) -> None:
        slider = self._widgets[label]
        self._values = {
            slider.id: {"string_array_value": {"data": [random.choice(slider.options)]}}
        }
        self._rerun()

    def click(self, label: str, then: str) -> None:
        """`then` is the page that the button leads to."""
        self._values[self._widgets[label].id] = {"trigger_value": True}
        self._rerun()
        self._page, self._values = then, {}

    def _rerun(self) -> None:
        widgets = [{"id": name, **value} for name, value in self._values.items()]
        state: Any = {
            "page_name": self._page,
            "query_string": self._query,
            "widget_states": {"widgets": widgets},
        }
        start, self._widgets = time.perf_counter(), {}
        self.socket.send(BackMsg(rerun_script=state).SerializeToString())
        while True:
            message = ForwardMsg.FromString(self.socket.recv(120, decode=False))
            element = message.delta.new_element
            match message.WhichOneof("type"), element.WhichOneof("type"):
                case "page_info_changed", _:
                    self._query = message.page_info_changed.query_string
                case "delta", "button" | "text_input" | "selectbox" | "slider" as kind:
                    widget = getattr(element, kind)
                    self._widgets[widget.label] = widget
                case "delta", "alert" if element.alert.format == element.alert.ERROR:
                    raise RuntimeError(element.alert.body)
                case "script_finished", _ if (
                    message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY
                ):
                    break
        self.waits.append(time.perf_counter() - start)
