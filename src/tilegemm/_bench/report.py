"""A benchmark's results as a table, as JSON and as a plot."""

import json
import statistics
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from tilegemm._bench.cases import Case
from tilegemm._bench.runner import Report, Result


def _groups(report: Report) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in report.results:
        groups.setdefault(result.group, []).append(result)
    return groups


def _fair_ratios(results: list[Result]) -> list[float]:
    return [result.ratio for result in results if result.ratio and result.has_fast_peer]


def _mean_ratio(results: list[Result]) -> float | None:
    ratios = _fair_ratios(results)
    return statistics.geometric_mean(ratios) if ratios else None


def _heading(report: Report) -> list[str]:
    threads = f", {report.threads} threads" * (report.device.id == "cpu")
    lines = [f"{report.device.name}{threads}"]
    lines += [f"{name} {description}" for name, description in report.libraries.items()]
    return lines + [f"Measured limit: {value:.0f} {unit}" for unit, value in report.limits.items()]


def print_table(report: Report, console: Console) -> None:
    console.print("\n".join(_heading(report)))
    caption = (
        "Times are microseconds a call. A ratio above 1 means faster than the best peer. One in "
        "brackets is against peers with no fast kernel for the type, and is left out of the mean."
    )
    table = Table(box=box.SIMPLE_HEAD, caption=caption, pad_edge=False, collapse_padding=True)
    table.add_column("MxNxK", overflow="fold")
    for heading in (*report.libraries, "GFLOP/s", "ratio"):
        table.add_column(heading, justify="right", no_wrap=True)
    for group, results in _groups(report).items():
        for result in results:
            seconds = result.seconds
            times = [f"{seconds[n] * 1e6:,.2f}" if n in seconds else "-" for n in report.libraries]
            rate = "-"
            if isinstance(result.case, Case):
                rate = f"{result.case.operations / seconds['tilegemm'] / 1e9:,.1f}"
            ratio = ("{:.2f}" if result.has_fast_peer else "({:.2f})").format(result.ratio or 0)
            table.add_row(result.case.label, *times, rate, ratio if result.ratio else "-")
        blanks = [""] * (len(report.libraries) + 1)
        ratios = _fair_ratios(results)
        if ratios:
            table.add_row(f"{group}: least", *blanks, f"{min(ratios):.2f}")
        mean = f"{statistics.geometric_mean(ratios):.2f}" if ratios else "-"
        table.add_row(f"{group}: geometric mean", *blanks, mean, style="bold", end_section=True)
    console.print(table)
    for reason in report.skipped:
        console.print(f"Skipped {reason}")


def write_json(report: Report, path: Path) -> None:
    results = [
        result._asdict()
        | {
            "case": result.case._asdict() if isinstance(result.case, Case) else None,
            "label": result.case.label,
            "ratio": result.ratio,
        }
        for result in report.results
    ]
    means = {group: _mean_ratio(results) for group, results in _groups(report).items()}
    document = report._asdict() | {
        "device": report.device._asdict(),
        "results": results,
        "geometric_means": means,
    }
    path.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")


def write_plot(report: Report, path: Path) -> None:
    from matplotlib.figure import Figure

    ratios = {
        result.case.label: result.ratio
        for result in report.results
        if result.ratio and result.has_fast_peer
    }
    figure = Figure(figsize=(8, 1.8 + 0.22 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    colours = ["tab:blue" if ratio >= 1 else "tab:red" for ratio in ratios.values()]
    bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios.values()], padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlim(min([0.7, *ratios.values()]) / 1.5, max([1.4, *ratios.values()]) * 1.5)
    axes.set_ylim(len(ratios), -1)
    axes.tick_params(labelsize=8)
    axes.set_xlabel("tilegemm's speed over the best peer's")
    axes.set_title("\n".join(_heading(report)), fontsize=8, loc="left", parse_math=False)
    figure.savefig(path, dpi=110)
