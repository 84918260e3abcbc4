"""The forest plot."""

from functools import partial

from benchmarks.bench import SMD, Bench
from benchmarks.inputs import as_table, estimates, in_r
from benchmarks.timing import Feature, Times, seconds, seconds_in_r
from ppcore.chain import replay
from ui.publishing import Analysis
from ui.publishing.files import figure_file
from ui.publishing.forest import forest
from ui.publishing.forest_layout import forest_svg


def forest_plot(bench: Bench, size: int) -> Times:
    entries, target = estimates(size), bench.folder / f"forest-{size}.pdf"

    def drawn() -> bytes:
        converted = [(entry, entry.convert(SMD.measure)) for entry in entries]
        chain = replay(SMD, [entry.study_with(result) for entry, result in converted])
        return figure_file(partial(forest_svg, forest(Analysis(chain, converted))), "pdf")

    in_metafor = "pdf(NULL); forest(rma(estimate, sei = se), showweights = TRUE); dev.off()"
    table = bench.file(as_table(entries))
    return Times(
        seconds(drawn, 1),
        bench.command("chain", table, "--measure", "smd", "--figure", target),
        peers={"metafor": seconds_in_r(in_r(entries), in_metafor)},
    )


FEATURES = (Feature("A forest plot as a PDF, with its fit", 30, "studies", forest_plot),)
