"""Sampled actions and live weights, beside Stable-Baselines3 and ONNX Runtime."""

from importlib.metadata import version

from suite.bench import Bench
from suite.page import Figures, number, onnxruntime_version, ratio

PUBLISHES = 10_000


def measure(bench: Bench) -> Figures:
    report = bench.script("agents", 1, f"--publishes={PUBLISHES // 4 if bench.is_quick else PUBLISHES}")
    sample, update, churn = report["sample"], report["update"], report["churn"]
    times = [
        ("A sampled step of `ppo64`", sample["sample_us"], "SB3's `policy.predict`", sample["sb3_us"]),
        ("The same", sample["sample_us"], "our plain `predict`", sample["predict_us"]),
        ("New `sac256` weights, to the first reply", update["publish_us"], "export, reload", update["onnxruntime_us"]),
        (f"p99 during {churn['publishes']:,} publishes", churn["p99_us"], "no publishing", churn["p99_without_us"]),
    ]
    rows = [[what, ours, peer, theirs, ratio(theirs / ours)] for what, ours, peer, theirs in times]
    notes = [
        onnxruntime_version(),
        f"Stable-Baselines3 {version('stable_baselines3')}",
        f"during the publishes, {churn['failed_or_mixed']:,} of {churn['requests']:,} answers failed or were mixed",
        f"memory went from {number(churn['resident_mb_early'])} to {number(churn['resident_mb_last'])} MB",
    ]
    return Figures(["From Python", "predictd, µs", "Beside", "µs", "Ratio"], rows, notes)
