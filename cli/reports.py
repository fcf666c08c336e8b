"""The reports of `groupact.api`, as text."""

from datetime import timedelta
from typing import Any

from .tables import counted, percent, print_table

Report = dict[str, Any]
SPLIT_BY = {
    "labels": "The splits are the data set's own.",
    "source": "The splits keep each source's clips together.",
    "scene": "The splits keep the clips that show one scene together.",
    "clip": "All clips show one scene, so the splits share it, and figures hold only for it.",
}


def print_accuracy(report: Report) -> None:
    notes = {
        "missing_clips": "more lack frames",
        "left_out": "files are left out",
        "clips_without_people": "got no answer and count as mistakes",
    }
    print(
        f"{counted(report['clips'], 'clip')} ({report['split']}) in {report['precision']}",
        *(f"{report[key]} {note}" for key, note in notes.items() if report[key]),
        sep="; ",
    )
    print(SPLIT_BY[report["split_by"]])
    print_table(
        ("Branch", "MCA", "MPCA", "Actions"),
        (
            (name, *(percent(one[key]) for key in ("mca", "mpca", "action_accuracy")))
            for name, one in (report["branches"] | {"fused": report}).items()
        ),
    )
    print_table(
        ("Activity", "Clips", "Precision", "Recall", "F1"),
        (
            (name, one["clips"], *(percent(one[key]) for key in ("precision", "recall", "f1")))
            for name, one in report["classes"].items()
            if one["clips"]
        ),
    )
    print_untested([name for name, one in report["classes"].items() if not one["clips"]])
    answers = [*report["classes"], "(no answer)"][: len(report["confusion"][0])]
    rows = zip(report["classes"], report["confusion"], strict=True)
    print_table(("Truth \\ answer", *answers), ((name, *row) for name, row in rows))


def print_untested(activities: list[str]) -> None:
    if activities:
        print(f"No clip tests {', '.join(activities)}. Add clips, or use `groupact crossvalidate`.")


def print_alarms(report: Report) -> None:
    print(
        counted(report["videos"], "video"),
        "({split}) on {backend} in {precision};".format(**report),
        "hold {hold:g} s, gap {gap:g} s, cooldown {cooldown:g} s".format(**report),
    )
    if report["split"] == "all":
        print("Footage that the model was trained on flatters it. --split test leaves that out.")
    wanted = f"at most {counted(report['wanted_false_alarms_per_hour'], 'false alarm')} an hour"
    for name, one in report["activities"].items():
        others = timedelta(seconds=round(3600 * one["other_hours"]))
        print(
            f"\n{name}: {counted(one['incidents'], 'incident')}, and {others} of other activities"
        )
        print_table(
            ("Threshold", "Found", "False alarms", "An hour (95% interval)", "Median delay"),
            map(_alarm_row, one["thresholds"]),
        )
        if one["outcome"] == "met":
            found = next(
                r["found"] for r in one["thresholds"] if r["threshold"] == one["threshold"]
            )
            print(
                f"For {wanted}: threshold = {one['threshold']:g}, "
                f"which finds {found} of {one['incidents']}."
            )
        elif one["outcome"] == "not met":
            print(f"No threshold gives {wanted}. Raise --hold, or train on its false alarms.")
        else:
            print(
                f"For {wanted}, the footage is too short to tell: it takes "
                f"{one['least_hours']:.2g} hours of other activities if none is raised, "
                "and more if any is."
            )


def _alarm_row(row: Report) -> tuple[object, ...]:
    rate, delay = "-", "-" if row["median_delay"] is None else f"{row['median_delay']:.1f} s"
    if row["interval"]:
        rate = "{:.1f} ({:.1f} to {:.1f})".format(row["false_alarms_per_hour"], *row["interval"])
    return f"{row['threshold']:g}", row["found"], row["false_alarms"], rate, delay


def print_precisions(report: Report) -> None:
    rows = report["precisions"]
    print_table(
        ("Graphs", "On", "MB", "Kept", "Agree", "Drift", "Accuracy", "ms", "Verdict"),
        (
            (
                row["form"],
                row["hardware"] if row["backend"] == "onnxruntime" else row["backend"],
                f"{row['bytes'] / 1e6:.1f}",
                len(row["kept"]),
                percent(row["agreement"]),
                f"{row['drift']:.4f}",
                percent(row["accuracy"]),
                f"{row['milliseconds']:.1f}",
                row["outcome"],
            )
            for row in rows
        ),
    )
    for split, count in sorted({(row["accuracy_split"], row["accuracy_windows"]) for row in rows}):
        if split:
            seen = ", which flatter a model that was trained on them" * (split != "validation")
            print(
                f"Accuracy is on {count} windows of {split} clips{seen}. "
                "`groupact evaluate` scores the test split."
            )
    if any(row["form"] == "uint8" for row in rows):
        print("uint8 is INT8 for the CPU, and int8 is INT8 for TensorRT.")
    for row in rows:
        if row["reason"]:
            print(f"{row['form']} is not used unless it is named: {row['reason'].rstrip('.')}.")
    for one in report["auxiliaries"]:
        print(
            "The {network} in {form}, judged on its own by {backend}: {outcome}".format(**one),
            f"({percent(one['agreement'])} agreement with FP32, {one['milliseconds']:.0f} ms",
            f"against {one['reference_milliseconds']:.0f}).",
        )
    if (cascade := report["cascade"]) and cascade["verdict"]:
        verdict = cascade["verdict"]
        share = verdict["milliseconds"] / verdict["reference_milliseconds"]
        print(
            f"The cascade asks {' and '.join(cascade['dear'])} only when the others are unsure. "
            f"It agrees on {verdict['agreement']:.1%} of windows, in {share:.0%} of the time."
        )


def print_info(report: Report) -> None:
    window = report["input"]
    untrained = "" if report["trained"] else ", untrained"
    print(f"A {report['kind']} of recipe {report['recipe']}{untrained}")
    for title in ("activities", "actions", "data", "forms"):
        if report.get(title):
            print(f"{title.title()}: {', '.join(report[title])}")
    frames = window["before"] + 1 + window["after"]
    print(
        f"Input: {frames} frames of",
        "{width}×{height} at {frame_rate:g} a second, and {actors} slots".format(**window),
    )
    print_table(
        ("Network", "Model", "Licence of its pretrained weights"),
        (
            (name, one["model"], one["licence"] or "not known")
            for name, one in report["networks"].items()
        ),
    )
    if report.get("precisions"):
        print_precisions(report)
    elif accuracy := report.get("validation_accuracy"):
        print_table(
            ("Branch", "Validation key frames right, in its best epoch"),
            ((name, percent(share)) for name, share in accuracy.items()),
        )
    else:
        print("It holds no measured accuracy. `groupact evaluate` measures it.")
    if report["notice"]:
        print(report["notice"])
