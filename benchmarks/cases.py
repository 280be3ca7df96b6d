"""The jobs that are timed: each by command line, by API, and as a rival script."""

from typing import NamedTuple

PIXEL_NET = {"activation": "relu", "scale": "unit"}


class Case(NamedTuple):
    group: str
    title: str
    command: str
    api: str
    rival: str | None  # arguments of rivals.py or mlp-eval; `floor` for only importing NumPy and click
    goal: float | None = None  # the least that the rival's time over the command's should be


def evaluation(group, title, weights, data, rival_weights, *, batch=None, job="report", goal=None, **facts):
    flags = "".join(f" --{name} {value}" for name, value in facts.items())
    flags += f" --batch-size {batch}" if batch else ""
    api = f"evaluate(load_model({weights!r}, **{facts}), load_data({data!r}), batch_size={batch}).to_dict()"
    rival = (
        rival_weights if rival_weights in (None, "floor") else f"{job} {batch or 1000} {data} {rival_weights}"
    )
    return Case(group, title, f"evaluate --weights {weights} --data {data}{flags}", api, rival, goal)


def book(group, title, data, rival="book.onnx", **how):
    return evaluation(group, title, "book.json", data, rival, **how)


def targets():
    yield book("main", "MNIST, against importing NumPy and click", "mnist", "floor", batch=100, goal=1 / 1.35)
    yield book("main", "MNIST", "mnist", batch=100, goal=8)
    yield book("throughput", "1,000,000 idx rows", "1000000.idx", batch=100, goal=3)
    title = "1,000,000 idx rows, against a bare onnxruntime loop"
    yield book("throughput", title, "1000000.idx", batch=100, job="bare", goal=1.25)
    yield book("csv", "MNIST CSV, 10,000 rows", "10000.pixels.csv", goal=2)
    yield book("csv", "MNIST CSV, 100,000 rows", "100000.pixels.csv", goal=1)


def decimals(group, title, rows, form, goal=None, **facts):
    data, title = f"{rows}.decimals.{form}", f"{title}, {rows:,} by 30, against polars"
    return evaluation(group, title, "decimals.onnx", data, "decimals.onnx", job="polars", goal=goal, **facts)


def pipeline(group, rows, goal=None):
    title, data = f"Pipeline with text and gaps, {rows:,} rows", f"{rows}.people.csv"
    return evaluation(group, title, "people.joblib", data, "people.joblib", job="pipeline", goal=goal)


def tables():
    yield decimals("tables", "CSV", 1_000_000, "csv", goal=1.1)
    yield decimals("tables", "Parquet", 1_000_000, "parquet", goal=1.5)
    yield decimals("tables", "Parquet with --scale none", 1_000_000, "parquet", goal=1.5, scale="none")
    title = "MNIST CSV, 100,000 rows, against polars"
    yield book("tables", title, "100000.pixels.csv", job="polars", goal=1.8)
    yield pipeline("tables", 1_000_000, goal=2)


def other_tables():
    for rows in 10_000, 100_000:
        yield decimals("forms", "CSV", rows, "csv")
        yield decimals("forms", "Parquet", rows, "parquet")
        yield pipeline("forms", rows)
    yield decimals("forms", "Quoted cells", 1_000_000, "quoted.csv")
    yield decimals("forms", "CRLF", 1_000_000, "crlf.csv")
    yield decimals("forms", "Decimal commas", 1_000_000, "commas.csv")
    yield decimals("forms", "gzip", 1_000_000, "csv.gz")
    title = "CSV of pixels in 0..1, 100,000 rows, against polars"
    yield book("forms", title, "100000.fractions.csv", job="polars")
    data = "1000000.people.csv"
    command = f"evaluate --weights people.joblib --data {data} --test-size 0.2 --seed 42"
    api = f"evaluate(load_model('people.joblib'), load_data({data!r}, test_size=0.2, seed=42)).to_dict()"
    yield Case(
        "forms", "Pipeline with --test-size, 1,000,000 rows", command, api, f"split 0 {data} people.joblib"
    )


def formats(net, group):
    for suffix in "pth", "safetensors", "keras", "h5", "onnx", "joblib", "npz", "pkl", "json":
        facts = PIXEL_NET if suffix in ("pth", "safetensors", "npz", "pkl") else {"scale": "unit"}
        goal = None if net == "large" else 2 if suffix == "onnx" else 5
        yield evaluation(
            group, f".{suffix}, {net} net", f"{net}.{suffix}", "mnist", f"{net}.{suffix}", goal=goal, **facts
        )


def more_formats(net, group):
    for suffix, title in {
        "tflite": ".tflite",
        "tfjs": "TensorFlow.js",
        "mat": ".mat",
        "npys": "Folder of npy",
        "csvs": "Folder of CSV",
    }.items():
        facts, name = {"scale": "unit"} if suffix.startswith("tf") else PIXEL_NET, f"{net}.{suffix}"
        goal = None if net == "large" else 2 if suffix == "tflite" else 5
        yield evaluation(group, f"{title}, {net} net", name, "mnist", name, goal=goal, **facts)


def residual(group, data, of=""):
    titles = {
        "pth": ".pth with --code",
        "ts": "TorchScript",
        "pt2": ".pt2",
        "keras": ".keras",
        "onnx": ".onnx",
    }
    for suffix, title in titles.items():
        facts, name = {"code": "residual.py"} if suffix == "pth" else {}, f"residual.{suffix}"
        goal = None if of else 2 if suffix == "onnx" else 5
        yield evaluation(
            group, f"{title}, residual net{of}", name, data, name, goal=goal, scale="unit", **facts
        )


def cost_of_code():
    title = "--code against --activation, small net"
    case = evaluation("formats", title, "small.pth", "mnist", None, code="small.py", scale="unit")
    return case._replace(rival="evaluate --weights small.pth --data mnist --activation relu --scale unit")


def sizes(rows):
    data, group, of = f"{rows}.idx", "sizes", f"{rows:,} rows"
    for batch in 1, 10, 1000, 10000:
        yield book(group, f"Batch size {batch:,}, {of}", data, batch=batch)
    yield evaluation(group, f"784-2048-2048-10, {of}", "wide.onnx", data, "wide.onnx", scale="unit")
    yield evaluation(group, f"1,000 classes, {of}", "many.onnx", f"{rows}.many.npz", "many.onnx")
    yield book(group, f"PNG files, {of}", f"{rows}.png")
    yield book(group, f"CSV of pixels in 0..1, {of}", f"{rows}.fractions.csv")
    table = f"{10 * rows}.narrow.csv"
    yield evaluation(group, f"CSV of 8 columns, {10 * rows:,} rows", "narrow.onnx", table, "narrow.onnx")
    model, loaded = "load_model('book.json')", f"load_data({data!r})"
    command = f"--weights book.json --data {data}"
    predict = f"predict --weights book.json {data} --format csv"
    yield Case(
        group, f"predict, {of}", predict, f"predict({model}, {loaded})", f"predict 1000 {data} book.onnx"
    )
    api = f"with predictions_csv('out.csv') as write: evaluate({model}, {loaded}, on_predictions=write)"
    rival = f"predictions 1000 {data} book.onnx"
    yield Case(group, f"--predictions, {of}", f"evaluate {command} --predictions out.csv", api, rival)
    api = f"save_report(evaluate({model}, {loaded}, exhibits=True), 'out.html')"
    yield Case(
        group,
        f"--report, {of}",
        f"evaluate {command} --report out.html",
        api,
        f"curves 1000 {data} book.onnx",
    )
    api = f"compare({model}, load_model('small.onnx', scale='unit'), {loaded}).to_dict()"
    rival = f"compare 1000 {data} book.onnx small.onnx"
    yield Case(
        group, f"compare, {of}", f"compare book.json small.onnx --data {data} --scale unit", api, rival
    )


def conversions():
    for net in "small", "large":
        command = f"convert-weights {net}.pkl --activation relu -o out.json --force"
        api = f"save_model(load_model('{net}.pkl', activation='relu'), 'out.json', force=True)"
        yield Case("sizes", f"convert-weights, {net} net", command, api, f"convert 0 none {net}.pkl")


def memory():
    yield book("memory", "1,000,000 CSV rows", "1000000.pixels.csv", None)
    command = "evaluate --weights book.json --data 1000000.images.npy --labels 1000000.labels.npy"
    api = "evaluate(load_model('book.json'), load_data('1000000.images.npy', labels='1000000.labels.npy'))"
    yield Case("memory", "1,000,000 npy rows", command, api, None)


CASES = [
    *targets(),
    *tables(),
    *formats("small", "formats"),
    *more_formats("small", "formats"),
    *residual("formats", "mnist"),
    cost_of_code(),
    *formats("large", "sizes"),
    *more_formats("large", "sizes"),
    *residual("sizes", "1000000.idx", ", 1,000,000 rows"),
    *sizes(10_000),
    *sizes(100_000),
    *other_tables(),
    *conversions(),
    *memory(),
]
