"""Verdicts from what whisper.cpp's programs print."""

import re

from rocmports.api import Case, Metric, Output, Verdict

TRANSCRIPT = "transcript"
_BACKEND = re.compile(r"whisper_backend_init_gpu: using ROCm\d+ backend|(failed to initialize)")
_TIMING = re.compile(
    r"whisper_print_timings: +(encode|decode|batchd|prompt) time = +[\d.]+ ms / +([1-9]\d*) runs "
    r"\( *(\d+(?:\.\d+)?) ms per run\)"
)


def _backend(output: Output) -> list[Case]:
    """Return a failure unless whisper.cpp says that it uses the GPU.

    It falls back to the CPU and exits 0, even after it has launched a kernel. The line alone
    proves nothing either: the core also wants a kernel in the HIP runtime's log.
    """
    is_chosen = has_failed = False
    for line in output.matches(_BACKEND):
        has_failed |= is_chosen and bool(line[1])
        is_chosen |= not line[1]
    if is_chosen and not has_failed:
        return []
    message = "whisper.cpp did not use its ROCm backend"
    return [Case("backend", "failed", message=message, selectable=False)]


def word_error_rate(passage: str, transcript: str) -> float:
    """Return the edits per word of `passage`, against the closest part of `transcript`."""
    wanted, heard = (re.findall(r"[\w']+", text.lower()) for text in (passage, transcript))
    costs = [0] * (len(heard) + 1)
    for count, word in enumerate(wanted, 1):
        above, costs = costs, [count]
        for place, other in enumerate(heard):
            costs.append(min(above[place] + (word != other), above[place + 1] + 1, costs[-1] + 1))
    return min(costs) / len(wanted)


def transcription(passage: str, limit: float, on_gpu: bool, output: Output) -> Verdict:
    if output.status:
        return Verdict()
    path = output.folder / f"{TRANSCRIPT}.txt"
    heard = " ".join(path.read_text("utf-8", errors="replace").split()) if path.exists() else ""
    rate = word_error_rate(passage, heard)
    case = Case("transcript", "passed")
    if rate > limit:
        case = Case(case.name, "failed", message=f"word error rate {rate:.2f} in {heard[:300]!r}")
    return Verdict(
        cases=[case, *_backend(output)] if on_gpu else [case],
        metrics=[Metric("word error rate", [rate], "", higher_is_better=False)],
        notes={"transcript": heard},
    )


def bench(output: Output) -> Verdict:
    metrics = [
        Metric(stage, [float(each)], "ms", higher_is_better=False)
        for stage, _, each in (line.groups() for line in output.matches(_TIMING))
    ]
    cases = [Case(metric.name, "passed") for metric in metrics]
    return Verdict(cases=[*cases, *_backend(output)], metrics=metrics)
