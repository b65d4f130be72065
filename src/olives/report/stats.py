"""A dataset's report and its card."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from olives.core.errors import some
from olives.report.page import colour, plot, render
from olives.report.tables import Table, markdown, markdown_text

Stats = Mapping[str, Any]

_MOST_BARS = 20


def render_stats(stats: Stats) -> str:
    return render(
        "stats.html",
        stats=stats,
        facts=_facts(stats),
        tables=list(_tables(stats)),
        figures=list(_figures(stats)),
        limits=_limits(stats),
    )


def render_card(stats: Stats) -> str:
    def bullets(title: str, lines: list[str]) -> str:
        return f"## {title}\n\n" + "".join(f"- {markdown_text(line)}\n" for line in lines)

    definitions = [f"{name.capitalize()}: {text}." for name, text in stats["definitions"].items()]
    parts = [
        f"# {markdown_text(stats['name'])}\n",
        markdown_text(" ".join(_facts(stats))) + "\n",
        *map(markdown, _tables(stats)),
    ]
    return "\n".join([*parts, bullets("Limits", _limits(stats)), bullets("Definitions", definitions)])


def _facts(stats: Stats) -> list[str]:
    scenes = f" from {stats['scenes']} scenes" if stats["scenes"] else ""
    paired = "dark and bright frame pairs" if "bright" in stats["intensity"] else "frames"
    rates = f", at {', '.join(f'{rate:g}' for rate in stats['fps'])} frames a second" if stats["fps"] else ""
    sizes = some(stats["sizes"], 4)
    facts = [f"{stats['sequences']:,} sequences{scenes}, with {stats['frames']:,} {paired} of {sizes}{rates}."]
    if built := stats["registration"]:
        facts.append(
            f"The bright frames are warped onto the dark ones by the {' and '.join(built['methods'])} method, with an "
            f"estimated mean error of {built['estimated_error']:.3f} pixels; the dark frames are as filmed."
        )
    return facts


def _limits(stats: Stats) -> list[str]:
    """The paper's own limits, where the data shows that they apply, and what the data cannot show."""
    limits = [f"This footage is synthetic. {stats['synthetic']}"] if stats["synthetic"] else []
    if any(row["nd_shares"] for row in stats["splits"].values()):
        limits.append(
            "Darkness comes from neutral-density filters. "
            "Filters by day are not real night, which has other lights, colours and shadows."
        )
    if (steady := stats["motion"]["steady_camera_share"]) and steady >= 0.5:
        limits.append(
            f"The camera is steady, as on a tripod, in {steady:.0%} of the sequences; "
            "results may not hold for handheld footage."
        )
    if made := stats["annotation"]:
        if made["verified_share"] < 1:
            limits.append(f"People have verified {made['verified_share']:.1%} of the masks; the others may be wrong.")
    elif stats["segmentation"]:
        limits.append(
            "The dataset does not record who made its masks. Treat them as unverified unless its authors say otherwise."
        )
    if "test" not in stats["splits"]:
        limits.append("It has no test split.")
    if (built := stats["registration"]) and built["flagged_frames"]:
        limits.append(f"{built['flagged_frames']} frames could not be registered well; dataset.json lists them.")
    if built and built["least_seen"] < 1:
        limits.append(
            f"The bright camera sees {built['least_seen']:.0%} of the frame or more. Outside each sequence's region in "
            "dataset.json, its frames are padding, which the intensity and noise figures leave out."
        )
    if stats["failed"]:
        limits.append(f"{len(stats['failed'])} sequences could not be read, and are in none of these figures.")
    limits.append(
        "Where it was filmed, by whom and under which licence is not recorded. "
        "Footage from one region may not stand for others."
    )
    return limits


def _tables(stats: Stats) -> Iterator[Table]:
    levels = sorted({nd for row in stats["splits"].values() for nd in row["nd_shares"]})
    rows = [
        [
            split,
            row["scenes"] or "–",
            row["sequences"],
            f"{row['frames']:,}",
            *(f"{row['nd_shares'].get(nd, 0):.1%}" for nd in levels),
        ]
        for split, row in stats["splits"].items()
    ]
    yield Table.of("Splits", ["split", "scenes", "sequences", "frames", *levels], rows)
    if rows := [[split, *(f"{count:,}" for count in row.values())] for split, row in stats["segmentation"].items()]:
        yield Table.of("Segmentation", ["split", "clips", "frames", "objects", "masks"], rows)
    if made := stats["annotation"]:
        rows = [
            [split, *row["made_by"].values(), f"{row['verified_share']:.1%}", *list(row["clips"].values())[1:]]
            for split, row in made["splits"].items()
        ]
        header = ["split", "by people", "by a model", "unknown", "verified", "clips drawn", "reviewed", "approved"]
        yield Table.of("Who made the masks", header, rows)
    rows = [[name, *(f"{row[key]:.3f}" for key in ("mean", "p5", "p95"))] for name, row in stats["intensity"].items()]
    yield Table.of("Intensity", ["frames", "mean", "5th percentile", "95th percentile"], rows)
    if rows := [[nd, f"{row['mean']:.2f}", f"{row['deviation']:.2f}"] for nd, row in stats["noise"].items()]:
        yield Table.of("Noise level", ["frames", "mean", "deviation"], rows)
    motion = {"objects": stats["motion"]["objects"], "whole image": stats["motion"]["image"]}
    if rows := [[name, f"{row['mean']:.2f}", f"{row['variance']:.1f}"] for name, row in motion.items() if row]:
        yield Table.of("Displacement, in pixels a frame", ["of", "mean", "variance"], rows)
    for kind in ("category", "size"):
        if counts := stats["objects"][f"by_{kind}"]:
            yield Table.of(f"Objects by {kind}", [kind, "objects"], list(counts.items()))


def _figures(stats: Stats) -> Iterator[tuple[str, str]]:
    shades = {name: colour(at) for at, name in enumerate(stats["intensity"])}
    with plot(xlabel="intensity", ylabel="share of samples") as drawn:
        for name, row in stats["intensity"].items():
            drawn.axes.stairs(row["histogram"], np.linspace(0, 1, 257), label=name, color=shades[name], linewidth=1.3)
        drawn.axes.legend()
    yield drawn.src, "Intensity histograms"

    if levels := sorted({nd for row in stats["splits"].values() for nd in row["nd_shares"]}):
        with plot(xlabel="share of frames", xlim=(0, 1)) as drawn:
            left = np.zeros(len(stats["splits"]))
            for nd in levels:
                shares = [row["nd_shares"].get(nd, 0) for row in stats["splits"].values()]
                drawn.axes.barh(list(stats["splits"]), shares, 0.6, left, label=nd, color=shades[nd])
                left = left + shares
            drawn.axes.legend(ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1))
        yield drawn.src, "ND levels in each split"

    if stats["noise"]:
        with plot(xlabel="noise level (0–255)", ylabel="density over frames") as drawn:
            for nd, row in stats["noise"].items():
                density = np.array(row["counts"]) / np.diff(row["edges"]) / row["frames"]
                drawn.axes.stairs(density, row["edges"], fill=True, alpha=0.35, color=shades[nd], label=nd)
                if row["deviation"]:
                    z = np.linspace(-3, 3, 100)
                    bell = np.exp(-z * z / 2) / (row["deviation"] * np.sqrt(2 * np.pi))
                    drawn.axes.plot(row["mean"] + z * row["deviation"], bell, color=shades[nd])
            drawn.axes.legend()
        yield drawn.src, "Noise level, with its normal fit"

    if any(counts := stats["motion"]["directions"]):
        with plot(projection="polar") as drawn:
            drawn.axes.bar(np.linspace(0, 2 * np.pi, len(counts), endpoint=False), counts, 1.9 * np.pi / len(counts))
            drawn.axes.set_thetagrids([0, 90, 180, 270], ["right", "up", "left", "down"])
        yield drawn.src, "Directions in which objects move"

    for kind in ("category", "size"):
        if bars := list(stats["objects"][f"by_{kind}"].items())[:_MOST_BARS]:
            with plot(xlabel="objects") as drawn:
                drawn.axes.barh(
                    range(len(bars)), [count for _, count in bars], 0.7, tick_label=[name[:30] for name, _ in bars]
                )
                drawn.axes.invert_yaxis()
                drawn.axes.xaxis.get_major_locator().set_params(integer=True)
            yield drawn.src, f"Objects by {kind}"
