"""Read draws from a CSV column, Stan or brms CSV files, or ArviZ NetCDF."""

import io
import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ppcore.errors import Fault, InputError, TableError
from ppcore.numerics import Array
from ppcore.reported.numbers import convention_of, is_blank, is_number, plain_number
from ppcore.tables.sheets import Limits, Sheet, check_sheet_applies, decoded, read_sheet
from ppcore.tables.workbooks import failure_in, is_workbook

LIMITS = Limits(rows=1_000_000, megabytes=100)
MAX_PARAMETERS = 5000

_HDF5 = b"\x89HDF\r\n\x1a\n"
_CHAIN = {"chain", ".chain", "chain__"}
_BOOKKEEPING = {*_CHAIN, ".iteration", ".draw", "iteration", "iter", "draw", "lprior"}

type Parameters = dict[str, Callable[[], list[Array]]]


class DrawFiles:
    """The parameters in one or more files. Several files are taken as chains of one fit."""

    def __init__(self, files: Sequence[bytes], sheet: str | None = None) -> None:
        LIMITS.check_size(sum(map(len, files)))
        check_sheet_applies(sheet, files)
        if len(set(files)) < len(files):
            raise InputError("Two of the files are identical, so their draws would count twice.")
        self.notes: list[str] = []
        self._files = []
        for data in files:
            if data.startswith(_HDF5):
                self._files.append(_netcdf(data))
            else:
                self._files.append(_parameters(table := _table(data, sheet)))
                self.notes += table.notes
        self.parameters = [n for n in self._files[0] if all(n in file for file in self._files)]
        if not self.parameters:
            raise InputError("No column of draws was found that every file has.")

    def draws(self, parameter: str) -> Array:
        """Return one parameter's draws, with shape (chains, draws)."""
        if parameter not in self.parameters:
            raise InputError(f"'{parameter}' is not one of: {', '.join(self.parameters[:30])}.")
        chains = [chain for file in self._files for chain in file[parameter]()]
        if len({len(chain) for chain in chains}) > 1:
            lengths = ", ".join(str(len(chain)) for chain in chains[:8])
            raise InputError(f"The chains must be equally long; they have {lengths} draws.")
        if not (np.abs(draws := np.array(chains)) < 1e30).all():
            raise InputError(f"Some draws of '{parameter}' are missing or infinite.")
        return draws


def _table(data: bytes, name_of_sheet: str | None) -> Sheet:
    if not is_workbook(data):
        name_of_sheet = None
        text = decoded(data)
        if re.search(r"^#\s*save_warmup\s*=\s*(1|true)", text, re.MULTILINE):
            text = _without_warmup(text)
        data = re.sub(r"(?m)^#(?![A-Z/0]+[!?]|N/A).*$", "", text).encode()
    sheet = read_sheet(data, _is_bookkeeping, LIMITS, name_of_sheet)
    if all(is_number(name.partition(" (column")[0]) for name in sheet.header):
        sheet = read_sheet(data, _is_bookkeeping, LIMITS, name_of_sheet, has_header=False)
    if len(sheet.header) == 1:  # with no second column, only the numbers show where titles end
        start = next((i for i, (_, cells) in enumerate(sheet.rows[:20]) if is_number(cells[0])), 0)
        if (
            start
            and re.fullmatch(r"[^\d#]+", name := sheet.rows[start - 1][1][0])
            and not is_blank(name)
            and name.lower().lstrip("+-") not in ("inf", "infinity", "∞")
        ):
            sheet = sheet._replace(header=[name], rows=sheet.rows[start:])
    return sheet


def _parameters(sheet: Sheet) -> Parameters:
    row_names = sheet.header[0] == "(column 1)" and len(sheet.header) > 1
    return {
        name: partial(_column, sheet, place)
        for place, name in enumerate(sheet.header)
        if not _is_bookkeeping(name)
        and not (row_names and place == 0)
        and any(is_number(cells[place]) for _, cells in sheet.rows[:20])
    }


def _without_warmup(text: str) -> str:
    """Stan writes its warm-up draws between the header and a comment that marks their end."""
    header = re.search(r"(?m)^[^#\r\n].*\n", text)
    end = text.find("# Adaptation terminated")
    if header is None or end < 0:
        raise InputError("The file holds warm-up draws, and does not mark where they end.")
    return text[: header.end()] + "\n" * text.count("\n", header.end(), end) + text[end:]


def _is_bookkeeping(name: str) -> bool:
    return name.lower() in _BOOKKEEPING or name.endswith("__")


def _column(sheet: Sheet, place: int) -> list[Array]:
    chain = next((i for i, name in enumerate(sheet.header) if name.lower() in _CHAIN), None)
    convention = convention_of(cells[place] for _, cells in sheet.rows[:2000])
    chains: dict[str, list[float]] = {}
    for number, cells in sheet.rows:
        try:
            if cells[place][:1] == "#" and (failure := failure_in(cells[place])):
                raise InputError(failure)
            if is_blank(cells[place]):
                raise InputError("A draw is missing.")
            value = float(plain_number(cells[place], convention))
        except InputError as error:
            raise TableError([Fault(number, sheet.header[place], str(error))]) from None
        chains.setdefault("" if chain is None else cells[chain], []).append(value)
    return [np.array(values) for values in chains.values()]


def _netcdf(data: bytes) -> Parameters:
    import h5py

    def read(name: str, index: tuple[int, ...]) -> list[Array]:
        try:
            with h5py.File(io.BytesIO(data)) as file:
                return list(
                    file["posterior"][name][(slice(None), slice(None), *index)].astype(float)
                )
        except OSError:
            raise InputError("The NetCDF file is damaged.") from None

    def stored_here(group: h5py.Group, name: str) -> bool:
        """HDF5 can point into other files on this machine; those are never followed."""
        return isinstance(group.get(name, getlink=True), h5py.HardLink)

    parameters: Parameters = {}
    try:
        with h5py.File(io.BytesIO(data)) as file:
            if not stored_here(file, "posterior") or not isinstance(file["posterior"], h5py.Group):
                raise InputError("The NetCDF file has no 'posterior' group, as ArviZ writes.")
            group = file["posterior"]
            for name in (name for name in group if stored_here(group, name)):
                array = group[name]
                if (
                    not isinstance(array, h5py.Dataset)
                    or array.ndim < 2
                    or array.dtype.kind not in "fiu"
                ):
                    continue
                if array.external or array.is_virtual:
                    continue
                if (
                    array.shape[0] * array.shape[1] > LIMITS.rows
                    or np.prod(array.chunks or 1, dtype=float) > 5e7
                ):
                    raise InputError(f"A parameter can have {LIMITS.rows:,} draws.")
                if array.size <= MAX_PARAMETERS * array.shape[0] * array.shape[1] and array.size:
                    for index in np.ndindex(array.shape[2:]):
                        label = f"{name}[{', '.join(map(str, index))}]" if index else name
                        parameters[label] = partial(read, name, index)
    except OSError:
        raise InputError("The NetCDF file is damaged.") from None
    return parameters
