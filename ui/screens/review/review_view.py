"""The sections of the review page. Nothing here can save anything."""

from dataclasses import replace

import streamlit as st

from db.audit import audit_lock
from db.question import Question
from ppcore.chain import replay
from ppcore.reported.entries import Entry, typed_result
from ui.charts.chain_plot import chain_plot
from ui.forms.result_form import ResultForm
from ui.text import adjustment, audit_text, preregistration, terms, wording
from ui.text.history import between
from ui.text.numbers import cell, first_few, numbered
from ui.what_if import WhatIf, chain_of
from ui.widgets import findings, link_choice, sliders, structure_choice
from ui.widgets.comparing import compare
from ui.widgets.history_table import history_table
from ui.widgets.inputs import IncompleteError, hinting
from ui.widgets.messages import md
from ui.widgets.pictures import draw

_FLAG = ":orange-badge[:material/flag: Flag]"


def summary(question: Question) -> None:
    chain = chain_of(question)
    left, right = st.columns(2, gap="large")
    with left:
        if question.locks:
            _lock(question)
        else:
            st.subheader("No prior was locked", anchor=False)
            st.markdown(md(wording.answer(chain, question.settings)))
            st.markdown(md(" ".join(adjustment.sentences(chain))))
            if len(chain):
                draw(chain_plot(chain))
    with right:
        st.subheader("What to look at", anchor=False)
        for caution in (cautions := audit_text.cautions(question)):
            st.markdown(f"{_FLAG} {md(caution)}")
        if not cautions and question.studies:
            st.markdown(
                ":green-badge[:material/check: Fine] No setting, weight or result was changed "
                "after data came in, and no study is excluded."
            )
        findings.show_findings(question, findings.findings_of(question, chain), links=False)
        st.caption(wording.WHAT_A_RECORD_CANNOT_PROVE)


def _lock(question: Question) -> None:
    ids, used = list(question.locks), [entry.lock for entry in question.entries if entry.lock]
    st.subheader("The locked prior", anchor=False, help=terms.MEANINGS[terms.LOCK])
    picked = used[-1] if used else ids[-1]
    if len(ids) > 1:
        picked = st.selectbox("Lock", ids, ids.index(picked), "Locked at version {}".format)
    found = audit_lock(question, question.locks[picked])
    for name, fact in audit_text.lock_facts(question, found).items():
        st.markdown(f"**{name}:** {f'{_FLAG} ' if fact.flagged else ''}{md(fact.text)}")
    for label, with_prior, without in audit_text.readings(question, found.users[-3:]):
        st.markdown(f"**{md(label)}**, with and without the locked prior")
        compare(
            chain_of(question),
            {"With the locked prior": with_prior, audit_text.WITHOUT_IT: without},
            "With and without the locked prior.",
        )
    with st.expander("The paragraph that was locked with it"):
        st.text(preregistration.lodged_text(question, picked))


def history(question: Question) -> None:
    history_table(question)
    if question.version == 1:
        return
    first = max(question.locks, default=1)
    start, stop = st.slider("Compare two versions", 1, question.version, (first, question.version))
    versions = question.as_of(start), question.as_of(stop)
    lines = between(*versions)
    with st.container(height=200 if len(lines) > 8 else "content", border=True):
        st.text("\n".join(lines) or "Nothing differs.")
    for side, version, column in zip("ab", versions, st.columns(2, gap="large"), strict=True):
        with column:
            chain = chain_of(version)
            st.markdown(f"**Version {version.version}.** {md(wording.answer(chain))}")
            st.markdown(md(f"{terms.NEXT_PRIOR}: {cell(chain.next_prior, chain.model)}."))
            if len(chain):
                draw(chain_plot(chain), key=side)


def try_it(question: Question) -> None:
    if not question.included:
        raise IncompleteError("There are no studies to vary.")
    what_if, saved = WhatIf.from_address(question, st.query_params.to_dict()), chain_of(question)
    index, measure = link_choice.picked_link(question), question.model.measure
    picture, dials = st.columns([7, 3], gap="large")
    with dials:
        sliders.chain_sliders(question, what_if)
        link_choice.link_picker(question, index)
        sliders.study_sliders(question, what_if, index)
        structure_choice.fold(question, what_if)
    with picture:
        result, studies = st.container(), what_if.studies(question)
        names = numbered(study.label for study in studies)
        key = f"{question.fingerprint}:{sliders.resets()}"
        dropped = st.multiselect(
            "Leave out studies", range(len(names)), None, names.__getitem__, f"out:{key}"
        )
        also = [f"Left out {studies[place].label}" for place in dropped]
        studies = [replace(s, weight=0) if i in dropped else s for i, s in enumerate(studies)]
        excluded = {s.id: s for s in question.studies.values() if s.excluded}
        if excluded:
            back = st.multiselect(
                "Restore excluded studies",
                list(excluded),
                None,
                lambda each: excluded[each].entry.label,
                f"back:{key}",
            )
            studies += [
                question.against_its_lock(excluded[k].study, excluded[k].entry) for k in back
            ]
            also += [f"Restored {excluded[each].entry.label}" for each in back]
        with st.expander("Try a study that is not on the record"), hinting():
            if not (form := ResultForm(measure, f"omitted:{key}")).blank:
                entry = Entry("Your study", (typed_result(form.typed),))
                studies.append(question.as_new_study(entry))
                also.append("Added your study")
        chain = replay(what_if.model, studies)
        differs = bool(also) or what_if.differs_from(question)
        with result:
            badge = ":orange-badge[What-if] " if differs else ""
            st.container(key="answer").markdown(
                badge + md(wording.answer(chain, question.settings))
            )
            draw(chain_plot(chain if differs else saved, saved, index))
        if differs:
            sliders.save_or_reset(question, what_if, False, first_few(also, 10))
