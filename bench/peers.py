"""Times each peer on the work of one of krum's benchmarks, in turns with it."""

import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import duckdb
import joblib
import mlflow
import pandas

WORK = Path(sys.argv[1])
PAIRS = 3
warnings.simplefilter("ignore")


def fresh():
    return Path(tempfile.mkdtemp(dir=WORK))


def krum(benchmark):
    """Returns nanoseconds for one unit of the benchmark's work."""
    line = [WORK / "krum.test", "-test.run=^$", f"-test.bench=^Benchmark{benchmark}$", "-test.benchtime=3x"]
    out = subprocess.run(line, check=True, capture_output=True, text=True).stdout
    return float(re.search(r"([\d.]+) ns/(row|job)", out)[1])


def job(rows, seed):
    rng = random.Random(seed)
    loss = [rng.random() for _ in range(rows)]
    return {"loss": loss, "accuracy": [1 - v for v in loss]}


def cached(jobs, rows, warm):
    call = joblib.Memory(fresh(), verbose=0).cache(job)
    sweep = lambda: [call(rows, seed) for seed in range(jobs)]
    if warm:
        sweep()
    return sweep


def joblib_first_run():
    return cached(1000, 10, warm=False), 1000


def joblib_skip():
    return cached(10_000, 10, warm=True), 10_000


def joblib_collect():
    sweep = cached(1000, 1000, warm=True)

    def frame(seed, result):
        return pandas.DataFrame({"step": range(1000), "value": result["loss"], "Rows": 1000, "Seed": seed})

    return lambda: pandas.concat(frame(*each) for each in enumerate(sweep())), 1_000_000


def duckdb_collect():
    root = fresh()
    for seed in range(1000):
        folder = root / "Rows=1000" / f"Seed={seed}"
        folder.mkdir(parents=True)
        rows = (f"{step},{v!r}\n" for step, v in enumerate(job(1000, seed)["loss"]))
        (folder / "loss.csv").write_text("step,value\n" + "".join(rows))
    query = f"""create table loss as from read_csv('{root}/*/*/loss.csv', hive_partitioning = true,
        header = true, auto_detect = false, columns = {{step: bigint, value: double}})"""
    return lambda: duckdb.connect().execute(query), 1_000_000


def mlflow_store():
    client = mlflow.MlflowClient(fresh().as_uri())
    return client, client.create_experiment("bench")


def mlflow_push():
    client, experiment = mlflow_store()
    run, values = client.create_run(experiment).info.run_id, job(2000, 0)["loss"]
    return lambda: [client.log_metric(run, "loss", v, step=step) for step, v in enumerate(values)], len(values)


def mlflow_first_run():
    client, experiment = mlflow_store()

    def sweep():
        for seed in range(50):
            run = client.create_run(experiment).info.run_id
            metrics = [mlflow.entities.Metric(name, v, 0, step) for name, values in job(10, seed).items() for step, v in enumerate(values)]
            client.log_batch(run, metrics, [mlflow.entities.Param("Rows", "10"), mlflow.entities.Param("Seed", str(seed))])
            client.set_terminated(run)

    return sweep, 50


def timed(prepare):
    work, units = prepare()
    start = time.perf_counter_ns()
    work()
    return (time.perf_counter_ns() - start) / units


print(f"joblib {joblib.__version__}, MLflow {mlflow.__version__}, DuckDB {duckdb.__version__}")
for benchmark, peers in {
    "Push": [mlflow_push],
    "FirstRun": [joblib_first_run, mlflow_first_run],
    "Skip": [joblib_skip],
    "Collect": [joblib_collect, duckdb_collect],
}.items():
    rounds = [(krum(benchmark), [timed(peer) for peer in peers]) for _ in range(PAIRS)]
    for i, peer in enumerate(peers):
        ours, theirs = statistics.median(r[0] for r in rounds), statistics.median(r[1][i] for r in rounds)
        ratio = statistics.median(r[1][i] / r[0] for r in rounds)
        print(f"{peer.__name__:18} {theirs:12,.0f} ns, krum {ours:9,.0f} ns: {ratio:8.1f}× krum's time", flush=True)
