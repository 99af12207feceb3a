"""The figures of `compare.py` as Markdown."""

from timing import Json

LEGEND = """
Times are the median in ms, with the spread in brackets. × is the peer's time over ours, in bold
where we are slower. MiB is the peak of the process, and after a + that on the GPU."""


def heading(report: Json) -> str:
    device = report["device"]
    lines = [f"- wgpu-attn: {device['name']}, tier {report['tier']}"]
    if device.get("software"):
        lines[0] += ". **This adapter is software: its times say nothing about a GPU.**"
    lines += [f"- {title}: {version}" for title, version in report["peers"].items()]
    columns = ["wgpu-attn", "MiB", "Fastest peer", "×"]
    columns += [it for peer in report["peers"] for it in (peer, "×", "MiB")]
    return "\n".join([*lines, "", cells(["Work", *columns]), "|---" + "|--:" * len(columns) + "|"])


def line(report: Json, row: Json) -> str:
    ours, has_gpu = row["ours"], report["device"]["kind"] == "gpu"
    texts = [row["name"], duration(ours), memory(ours, has_gpu), *fastest_peer(row)]
    for title in report["peers"]:
        theirs = row["peers"].get(title, {"problem": ""})
        texts += [duration(theirs), speed_up(ours, theirs), memory(theirs, has_gpu)]
    return cells(texts)


def fastest_peer(row: Json) -> list[str]:
    """Its name, and our speed over it."""
    timed = {title: it for title, it in row["peers"].items() if "problem" not in it}
    title = min(timed, key=lambda it: timed[it]["seconds"], default=None)
    return [title, speed_up(row["ours"], timed[title])] if title else ["", ""]


def notes(report: Json) -> str:
    lines = [LEGEND, ""]
    for row in report["rows"]:
        for title, outcome in outcomes(row):
            if "reason" in outcome:
                who = ", ".join(filter(None, [title, outcome.get("way")]))
                lines.append(f"- {row['name']}, {who}: {outcome['problem']}: {outcome['reason']}")
    return "\n".join(lines).rstrip()


def is_wrong(row: Json) -> bool:
    return "problem" in row["ours"] or any(
        it.get("problem") == "differs" for _, it in outcomes(row)
    )


def outcomes(row: Json) -> list[tuple[str, Json]]:
    """Of each side, and each way that it tried."""
    sides = {"wgpu-attn": row["ours"], **row["peers"]}.items()
    return [(title, it) for title, side in sides for it in [side, *side.get("others", [])]]


def cells(texts: list[str]) -> str:
    return f"| {' | '.join(texts)} |"


def duration(side: Json) -> str:
    if "problem" in side:
        return str(side["problem"])
    ms = 1e3 * side["seconds"]
    spread = f"{side['spread']:.0%}" if side["samples"] > 1 else "once"
    remarks = ", ".join(filter(None, [spread, side.get("way")]))
    return f"{ms:,.0f} ({remarks})" if ms >= 100 else f"{ms:#.3g} ({remarks})"


def speed_up(ours: Json, theirs: Json) -> str:
    if "problem" in theirs:
        return ""
    ratio = theirs["seconds"] / ours["seconds"]
    return f"{ratio:.2f}" if ratio >= 1 else f"**{ratio:.2f}**"


def memory(side: Json, has_gpu: bool) -> str:
    if not side.get("peak_bytes"):
        return ""
    sizes = [side["peak_bytes"], has_gpu and side["bytes"]]
    return " + ".join(f"{size / 2**20:,.0f}" for size in sizes if size)
