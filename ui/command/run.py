"""What each command does."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from db.whole_files import written_whole
from ppcore.chain import Chain, replay
from ppcore.checks.findings import findings
from ppcore.checks.p_values import parse_null, predictive_p_value
from ppcore.errors import InputError
from ppcore.measures import MEASURES
from ppcore.models.model import Model
from ppcore.models.study import PUBLISHED, Study
from ppcore.reported.conversion import Conversion
from ppcore.reported.entries import Entry
from ppcore.results import results
from ui.command import note, publishing, structure
from ui.command.files import contents_of
from ui.command.reading import check_duplicates, read
from ui.publishing import Analysis
from ui.text import wording
from ui.text.chain_text import printable, printed
from ui.text.numbers import counted
from ui.text.structure import extrapolations, mismatch

if TYPE_CHECKING:
    from db.connection import Database
    from db.store import Store


def chain(options: argparse.Namespace) -> None:
    publishing.check(options)
    _print(options, Analysis(*_replayed(options)))


def check(options: argparse.Namespace) -> None:
    replayed, _ = _replayed(options)
    null, rng = parse_null(options.null, replayed), np.random.default_rng(abs(options.seed))
    test = predictive_p_value(
        replayed, null, options.statistic, options.replicates, rng, options.prior_predictive
    )
    if model := wording.tested_model(replayed):
        note(model)
    numbers = {name: getattr(test, name) for name in ("observed", "p_value", "lower", "upper")}
    print(
        json.dumps(numbers | {"replicates": options.replicates})
        if options.json
        else wording.p_value(test)
    )


def plan(options: argparse.Namespace) -> None:
    from ui.command.plan import print_plan

    print_plan(options, _replayed(options)[0])


def _replayed(options: argparse.Namespace) -> tuple[Chain, list[tuple[Entry, Conversion]]]:
    if (
        not MEASURES[options.measure].defaults
        and options.prior is None
        and options.surprising is None
    ):
        options.prior = "flat"
        note(
            "This measure has units and no prior was given, so the prior is flat. "
            + "--surprising or --prior sets one."
        )
    model = _model(options)
    if options.tau_prior and not model.rule.uses_tau_prior:
        note(f"--tau-prior changes nothing here, since the {model.rule.name} rule has no τ prior.")
    entries = read(options, model.measure).entries
    check_duplicates(options, entries, [])
    converted = [(entry, entry.convert(model.measure)) for entry in entries]
    studies = list(starmap(Entry.study_with, converted))
    model = structure.with_moderators(
        options, structure.with_clusters(options, model, studies), studies
    )
    return _described(options, model, studies), converted


def _described(options: argparse.Namespace, model: Model, studies: Sequence[Study]) -> Chain:
    at = structure.pairs(getattr(options, "at", []), "--at")
    chain = replay(model.describing(at), studies, options.level)
    for doubt in extrapolations(chain):
        note(doubt)
    return chain


def new(options: argparse.Namespace) -> None:
    from db.changes import Settings

    model = structure.with_moderators(options, structure.with_clusters(options, _model(options)))
    about = options.title, model, options.positive, options.inclusion
    settings = Settings(*about, publication=options.publication or PUBLISHED)
    print(_store(options).register(settings).id)


def add(options: argparse.Namespace) -> None:
    store = _store(options)
    question = store.question(options.id)
    entries, rows, recipe = read(options, question.model.measure)
    entries = [replace(entry, lock=options.lock) for entry in entries]
    check_duplicates(options, entries, [study.entry for study in question.studies.values()])
    studies = [question.as_new_study(entry) for entry in entries]
    model = structure.with_clusters(options, question.model, [*question.evidence, *studies])
    for study in studies if options.lock else ():
        if unfit := mismatch(study.label, question.mismatches(options.lock, study)):
            note(unfit)
    question = store.add_studies(
        question.id, entries, options.allow_duplicates, None, rows, recipe, model.clusters
    )
    print(f"Added {len(entries)}. Version {question.version}, fingerprint {question.fingerprint}")


def show(options: argparse.Namespace) -> None:
    publishing.check(options)
    question = _store(options).question(options.id, options.version)
    chain = _described(options, question.model, question.evidence)
    if differently := wording.read_differently(question):
        note(differently)
    _print(
        options,
        Analysis.of(question, chain),
        question.all_evidence,
        version=question.version,
        fingerprint=question.fingerprint,
    )


def backup(options: argparse.Namespace) -> None:
    _database(options).back_up(options.file)
    print(f"Backed up to {options.file}.")


def restore(options: argparse.Namespace) -> None:
    from db.restoring import restore

    added, present = restore(options.file, _database(options))
    restored = counted(added, "question", "questions")
    print(f"Restored {restored}. Already there or since deleted, and left so: {present:,}.")


def reset_password(options: argparse.Namespace) -> None:
    from db.access import local_visitor
    from db.accounts import Accounts

    token = Accounts(_database(options)).reset(local_visitor(), options.name)
    print(
        "Their password no longer works. To set a new one, they add this to the app's "
        f"address:\n/account/join?token={token}"
    )


def simulate(options: argparse.Namespace) -> None:
    from ppcore.simulation import grid
    from ppcore.simulation.setup import Setup
    from ui.text.simulation_text import printed_cells

    def progress(fraction: float) -> None:
        print(f"\r{fraction:.0%}", end="\r" if fraction == 1 else "", file=sys.stderr, flush=True)

    setup = Setup.from_json(
        {k: v for k, v in vars(options).items() if k in Setup.__dataclass_fields__}
    )
    cells = grid.simulate(setup, options.cores, progress if sys.stderr.isatty() else None)
    print(json.dumps({"cells": cells}) if options.json else printed_cells(cells, options.paper))


def export_bundle(options: argparse.Namespace) -> None:
    from db.bundle import FORMAT, write_bundle

    store = _store(options)
    question = store.question(options.id)
    data = write_bundle(
        question, store.packed_rows(question) if options.rows else None, options.blind
    )
    _write_new(options.out, data, replaces=FORMAT.encode())
    print(f"Version {question.version}, fingerprint {question.fingerprint}")


def verify_bundle(options: argparse.Namespace) -> int:
    from db.bundle import MAX_MEGABYTES, read_bundle

    data = contents_of(options.file, MAX_MEGABYTES)
    try:
        question, _, gaps = read_bundle(data)
    except InputError as fault:
        note(str(fault))
        return 1
    if gaps:
        note(wording.bundle_gaps(gaps))
        return 1
    print(f"All {question.version} events and the results hold. Fingerprint {question.fingerprint}")
    return 0


def import_bundle(options: argparse.Namespace) -> None:
    from db.bundle import MAX_MEGABYTES, read_bundle

    bundle = read_bundle(contents_of(options.file, MAX_MEGABYTES))
    if bundle.gaps:
        note(wording.bundle_gaps(bundle.gaps))
    print(_store(options).import_bundle(bundle).id)


def report(options: argparse.Namespace) -> None:
    from ui.publishing.typesetting import lacking_fonts
    from ui.report import content, formats

    write = formats.writer_for(options.out)
    blocks = content.report(_store(options).question(options.id), options.blind)
    texts = (text for block in blocks for text in block.texts)
    if write is not formats.as_html and (warning := lacking_fonts(texts)):
        note(warning)
    _write_new(options.out, write(blocks))


def _write_new(path: Path, data: bytes, replaces: bytes | None = None) -> None:
    """Write a new file. Only one that begins with the mark `replaces` is overwritten."""
    overwrite = bool(replaces and path.is_file() and replaces in contents_of(path, 1)[:100])
    with written_whole(path, overwrite) as draft:
        draft.write_bytes(data)


def list_questions(options: argparse.Namespace) -> None:
    for question_id, title in _store(options).titles().items():
        print(question_id, printable(" ".join(title.split())))


def _model(options: argparse.Namespace) -> Model:
    if options.surprising is not None and MEASURES[options.measure].defaults:
        note(f"--surprising changes nothing here, since {options.measure} has no units.")
    names = ("rule", "prior", "tau_prior", "inflation", "surprising")
    return Model.of(options.measure, **{name: getattr(options, name) for name in names})


def _store(options: argparse.Namespace) -> "Store":
    from db.access import local_visitor
    from db.store import Store

    return Store(_database(options), local_visitor(getattr(options, "author", None)))


def _database(options: argparse.Namespace) -> "Database":
    from db.connection import Database, database_url

    return Database(database_url(getattr(options, "database", None)))


def _print(
    options: argparse.Namespace,
    analysis: Analysis,
    everything: Sequence[Study] | None = None,
    **record: object,
) -> None:
    publishing.write_files(options, analysis)
    chain, settings = analysis.chain, analysis.settings
    found = findings(chain, everything)
    if options.json:
        listed = [each._asdict() | {"severity": each.severity.name.lower()} for each in found]
        print(json.dumps(results(chain) | {"findings": listed} | record, allow_nan=False))
    else:
        print(printed(chain, found, settings))
