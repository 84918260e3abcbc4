"""Write a report as HTML, PDF or Word. Nothing is fetched from anywhere."""

import base64
from collections.abc import Callable, Sequence
from pathlib import Path

import jinja2

from ppcore.errors import InputError
from ui.report.content import Block


def as_html(blocks: Sequence[Block]) -> bytes:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.get_template("report.html").render(blocks=blocks).encode()


def as_pdf(blocks: Sequence[Block]) -> bytes:
    from ui.report import pdf

    return pdf.document(blocks)


def as_word(blocks: Sequence[Block]) -> bytes:
    from ui.report import word

    return word.document(blocks)


def writer_for(path: Path) -> Callable[[Sequence[Block]], bytes]:
    writers = {".html": as_html, ".htm": as_html, ".pdf": as_pdf, ".docx": as_word}
    if (ending := path.suffix.lower()) not in writers:
        raise InputError(f"A report is written as .html, .pdf or .docx; got '{path.name}'.")
    return writers[ending]
