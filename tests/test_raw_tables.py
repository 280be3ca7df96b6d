"""A raw table reaches the network as in the author's notebook: pandas and scikit-learn are the oracles."""

import json
import shlex
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import customers, fitted, peak_megabytes
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    LabelEncoder,
    MinMaxScaler,
    OneHotEncoder,
    StandardScaler,
)

import mlp_eval

NUMBERS = ["age", "income", "floor"]


@pytest.fixture
def table():
    raw = customers().drop(columns="spend")
    raw.to_csv("raw.csv", index=False)
    Path("saved").mkdir()  # away from the model, so that nothing lies beside it
    return raw


def network():
    return MLPClassifier((6,), max_iter=60, learning_rate_init=0.02, random_state=0)


def trained(inputs, labels):
    """Saves the network, and gives its probabilities."""
    joblib.dump(net := fitted(network(), inputs, labels), "net.pkl")
    return net.predict_proba(inputs)


def saved(name, transformer):
    joblib.dump(transformer, path := f"saved/{name}.pkl")
    return path


def scaled(inputs, name="scaler"):
    saved(name, scaler := StandardScaler().fit(inputs))
    return scaler.transform(inputs)


def holds(cli, options, expected, data="raw.csv", label="left"):
    """Directly, and after conversion with no options at all."""
    assert cli(f"convert-weights net.pkl {options} --label-column {label} --force").code == 0
    for arguments in f"--weights net.pkl {options} --label-column {label}", "--weights net.json":
        result = cli(f"evaluate {arguments} --data {data} --predictions out.csv --format json").json
        found = pd.read_csv("out.csv").iloc[:, -expected.shape[1] :]
        np.testing.assert_allclose(found, expected, atol=1e-6)
    return result


@pytest.mark.parametrize("drop_first", [False, True])
def test_dummies_are_made_from_text_and_from_numbers(cli, table, drop_first):
    table.loc[::17, "city"] = None
    table.to_csv("raw.csv", index=False)
    inputs = table.drop(columns=["customer_id", "left"])
    inputs = pd.get_dummies(inputs, columns=["city", "sex", "floor"], drop_first=drop_first)
    result = holds(cli, "--preprocess saved/scaler.pkl", trained(scaled(inputs), table.left))
    assert result["data"]["gaps"] == {"city": 18}
    assert not result["data"].get("unseen_categories")


@pytest.mark.parametrize("drop_first", [False, True])
def test_a_model_without_names_is_offered_those_of_get_dummies(cli, table, drop_first):
    inputs = pd.get_dummies(table.drop(columns=["customer_id", "left"]), drop_first=drop_first)
    expected = trained(scaled(inputs.to_numpy(float)), table.left)
    outcome = cli(
        "evaluate --weights net.pkl --preprocess saved/scaler.pkl --data raw.csv --label-column left"
    )
    outcome.fails(1, shlex.quote(",".join(inputs.columns)))
    holds(cli, f"--preprocess saved/scaler.pkl --feature-names {','.join(inputs.columns)}", expected)


def test_dummies_without_a_prefix_or_with_tidied_names(cli, table):
    sexes = pd.get_dummies(table.sex, drop_first=True)
    cities = pd.get_dummies(table[["city"]]).rename(columns=str.lower)
    holds(
        cli,
        "--preprocess saved/scaler.pkl",
        trained(scaled(table[NUMBERS].join([sexes, cities])), table.left),
    )


ODD_CATEGORIES = {
    "truth values": [True, False],
    "mostly numbers": ["0", "1", "2", "3+"],
    "punctuation": ["?", "Private", "Self-emp"],
    "a state": ["CA", "ID", "NY"],
}


@pytest.mark.parametrize("values", ODD_CATEGORIES.values(), ids=ODD_CATEGORIES)
def test_odd_categories_as_dummies_and_encoded(cli, table, values):
    table["kind"] = np.resize(values, len(table))
    table.to_csv("raw.csv", index=False)
    inputs = pd.get_dummies(table[["kind", "age"]], columns=["kind"])
    saved("kinds", {"kind": (kinds := LabelEncoder().fit(table.kind))})
    coded = table[["kind", "age"]].assign(kind=kinds.transform(table.kind))
    for options, features in ("", inputs), ("--preprocess saved/kinds.pkl", coded):
        expected = trained(scaled(features), table.left)
        holds(cli, f"{options} --preprocess saved/scaler.pkl", expected)
        for row in range(1, len(values)):
            table[row : row + 1].to_csv("one.csv", index=False)
            found = mlp_eval.predict(mlp_eval.load_model("net.json"), "one.csv").probabilities
            np.testing.assert_allclose(found, expected[[row]], atol=1e-9)


@pytest.mark.parametrize("city", ["Osaka", "Lyon", "Other"])
def test_gaps_are_filled_before_dummies_are_made(cli, table, city):
    table.loc[::9, "city"] = table.loc[::7, "floor"] = None
    table.to_csv("raw.csv", index=False)
    filled = table[["city", "floor", "age"]].fillna({"city": city, "floor": table.floor.median()})
    expected = trained(scaled(pd.get_dummies(filled, columns=["city", "floor"], drop_first=True)), table.left)
    holds(cli, f"--preprocess saved/scaler.pkl --fill median,city={city}", expected)
    cli("evaluate --weights net.json --data raw.csv --fill town=Lyon").fails(2, "--f")


def test_a_short_form_is_not_taken_for_the_dropped_category(cli, table):
    trained(scaled(pd.get_dummies(table[["sex", "age"]], drop_first=True)), table.left)
    Path("one.csv").write_text("sex,age\nM,40\n")
    cli("predict one.csv --weights net.pkl --preprocess saved/scaler.pkl").fails(2, "sex_male")


def test_lone_encoders_are_not_swapped_on_a_few_rows():
    Path("saved").mkdir()
    table = pd.DataFrame({"phone": ["No", "Yes", "Yes"] * 9, "lines": ["None yet", "No", "Yes"] * 9})
    encoders = [LabelEncoder().fit(table[name]) for name in table]
    inputs = pd.DataFrame(
        {name: each.transform(table[name]) for name, each in zip(table, encoders, strict=True)}
    )
    trained(scaled(inputs), np.arange(27) % 2)
    files = [saved("le1", encoders[0]), saved("le2", encoders[1]), "saved/scaler.pkl"]
    model = mlp_eval.load_model("net.pkl", preprocess=files)
    assert len(mlp_eval.predict(model, table).names) == 27
    with pytest.raises(mlp_eval.UsageError, match="any of the columns"):
        mlp_eval.predict(model, table[1:3])


def test_each_row_alone_gets_the_same_dummies(table):
    inputs = pd.get_dummies(table[["city", "sex", "age"]], drop_first=True)
    expected, model = (
        trained(scaled(inputs), table.left),
        mlp_eval.load_model("net.pkl", preprocess="saved/scaler.pkl"),
    )
    for row in range(12):
        found = mlp_eval.predict(model, table.iloc[[row]]).probabilities
        np.testing.assert_allclose(found, expected[[row]], atol=1e-9)


@pytest.mark.parametrize("name", ["sex_M", "city_length", "age_squared", "age_2", "city_Other"])
def test_a_name_that_only_looks_like_a_dummy_is_asked_about(cli, table, name):
    trained(scaled(pd.DataFrame({name: table.floor % 2, "income": table.income})), table.left)
    outcome = cli(
        "evaluate --weights net.pkl --preprocess saved/scaler.pkl --data raw.csv --label-column left"
    )
    outcome.fails(2, "--feature-names", name)


def test_a_dummy_for_gaps_that_the_author_filled_is_asked_about(cli, table):
    table.loc[::9, "city"] = None
    table.to_csv("raw.csv", index=False)
    trained(scaled(pd.get_dummies(table[["age", "city"]].fillna("Unknown"))), table.left)
    outcome = cli(
        "evaluate --weights net.pkl --preprocess saved/scaler.pkl --data raw.csv --label-column left"
    )
    outcome.fails(2, "--feature-names")


def encoded_as_in_a_tutorial(table, as_array=False):
    saved("sex", sexes := LabelEncoder().fit(table.sex))
    saved("city", cities := OneHotEncoder().fit(table[["city"]]))
    hot = pd.DataFrame(cities.transform(table[["city"]]).toarray(), columns=cities.get_feature_names_out())
    inputs = table[["sex", *NUMBERS]].assign(sex=sexes.transform(table.sex)).join(hot)
    return inputs.columns, trained(scaled(inputs.to_numpy() if as_array else inputs), table.left)


TUTORIAL = "--preprocess saved/sex.pkl --preprocess saved/city.pkl --preprocess saved/scaler.pkl"


def test_encoders_and_a_scaler_in_files_of_their_own(cli, table):
    holds(cli, TUTORIAL, encoded_as_in_a_tutorial(table)[1])


def test_one_hot_columns_have_no_known_place_without_names(cli, table):
    names, expected = encoded_as_in_a_tutorial(table, as_array=True)
    cli(f"evaluate --weights net.pkl {TUTORIAL} --data raw.csv --label-column left").fails(
        2, "--feature-names"
    )
    holds(cli, f"{TUTORIAL} --feature-names {','.join(names)}", expected)


def test_the_files_beside_a_model_go_into_the_command_to_paste(cli, table):
    _, expected = encoded_as_in_a_tutorial(table)
    saved("encoder_of_an_earlier_try", LabelEncoder().fit(list("abc")))
    for path in Path("saved").iterdir():
        path.rename(path.name)
    outcome = cli("evaluate --weights net.pkl --data raw.csv --label-column left --format json")
    outcome.fails(2, "--preprocess scaler.pkl")
    result = cli(shlex.split(outcome.err.splitlines()[-1])[1:]).json
    assert result["correct"] == (expected.argmax(axis=1) == table.left).sum()


def test_an_encoder_alone_does_not_settle_the_scaling(cli, table):
    saved("sex", sexes := LabelEncoder().fit(table.sex))
    trained(scaled(table[["sex", *NUMBERS]].assign(sex=sexes.transform(table.sex))), table.left)
    cli("predict raw.csv --weights net.pkl --preprocess saved/sex.pkl --ignore-column city,left").fails(
        2, "--scale"
    )


def test_a_lone_encoder_of_the_labels_names_the_classes(cli, table):
    saved("city", cities := LabelEncoder().fit(table.city))
    expected = trained(scaled(table[NUMBERS]), cities.transform(table.city))
    result = holds(cli, "--preprocess saved/city.pkl --preprocess saved/scaler.pkl", expected, label="city")
    assert [each["name"] for each in result["classes"]] == ["Lyon", "Osaka", "Zürich"]


def test_a_bundles_only_encoder_may_be_a_features(cli, table):
    sexes = LabelEncoder().fit(table.sex)
    inputs = table[["sex", *NUMBERS]].assign(sex=sexes.transform(table.sex))
    expected = trained(scaled(inputs), table.left)
    bundle = {
        "model": joblib.load("net.pkl"),
        "scaler": joblib.load("saved/scaler.pkl"),
        "label_encoder": sexes,
    }
    joblib.dump(bundle, "net.pkl")
    holds(cli, "", expected)
    for weights in "net.pkl", "net.json":
        assert mlp_eval.evaluate(mlp_eval.load_model(weights), "raw.csv").classes[1].name == "1"


def test_a_lone_encoder_that_fits_two_columns_must_be_given_for_each(cli, table):
    table["partner"] = table.sex[::-1].to_numpy()
    table.to_csv("raw.csv", index=False)
    saved("le", sexes := LabelEncoder().fit(table.sex))
    inputs = table[["sex", "partner"]].apply(sexes.transform).join(table.age)
    expected, options = (
        trained(scaled(inputs), table.left),
        "--preprocess saved/le.pkl --preprocess saved/scaler.pkl",
    )
    cli(f"evaluate --weights net.pkl {options} --data raw.csv --label-column left").fails(2, "sex, partner")
    holds(cli, f"--preprocess saved/le.pkl {options}", expected)


def test_a_value_that_a_lone_encoder_lacks_is_named(cli, table):
    encoded_as_in_a_tutorial(table)
    table.loc[40, "sex"] = "diverse"
    table.to_csv("raw.csv", index=False)
    cli(f"evaluate --weights net.pkl {TUTORIAL} --data raw.csv --label-column left").fails(
        1, "sex", "'diverse'", "42"
    )


def test_a_scaler_of_some_columns_changes_them_in_place(cli, table):
    table = table[["floor", "income", "age", "left"]]
    table.rename(columns=str.title).to_csv("raw.csv", index=False)
    inputs = table.drop(columns="left")
    inputs[["age", "income"]] = scaled(inputs[["age", "income"]])
    expected = trained(inputs.to_numpy(), table.left)
    model = mlp_eval.load_model("net.pkl", preprocess="saved/scaler.pkl")
    found = mlp_eval.predict(model, mlp_eval.load_data("raw.csv", label_column="left")).probabilities
    np.testing.assert_allclose(found, expected, atol=1e-9)
    cli("convert-weights net.pkl --preprocess saved/scaler.pkl").fails(2, "--feature-names")
    holds(cli, "--preprocess saved/scaler.pkl --feature-names floor,income,age", expected)


def test_an_array_keeps_the_models_order_behind_a_scaler_of_some_columns(table):
    inputs = table[["floor", "income", "age"]].astype(float)
    raw = inputs.to_numpy(copy=True)
    inputs[["age", "income"]] = scaled(inputs[["age", "income"]])
    expected = trained(inputs, table.left)
    found = mlp_eval.predict(mlp_eval.load_model("net.pkl", preprocess="saved/scaler.pkl"), raw)
    np.testing.assert_allclose(found.probabilities, expected, atol=1e-9)


def test_nothing_tells_the_order_of_a_headerless_table_that_is_one_hot_encoded(cli, table):
    encoded_as_in_a_tutorial(table)
    table[["city", "sex", *NUMBERS]].to_csv("bare.csv", index=False, header=False)
    assert cli(f"convert-weights net.pkl {TUTORIAL}").code == 0
    cli("predict bare.csv --weights net.json").fails(2, "no header")


def test_scaled_columns_that_were_stacked_ahead_of_the_others_stop_the_run(cli, table):
    table = table.assign(sex=(table.sex == "male").astype(int))[["sex", "floor", "age", "left"]]
    table.to_csv("raw.csv", index=False)
    expected = trained(np.hstack([scaled(table[["age"]]), table[["sex", "floor"]]]), table.left)
    command = "evaluate --weights net.pkl --preprocess saved/scaler.pkl --data raw.csv --label-column left"
    cli(command).fails(2, "--feature-names", "age,sex,floor")
    holds(cli, "--preprocess saved/scaler.pkl --feature-names age,sex,floor", expected)


@pytest.fixture
def gappy(table):
    table.loc[5::7, "age"] = table.loc[::50, "income"] = np.nan
    table.to_csv("raw.csv", index=False, na_rep="NA")
    return table


@pytest.mark.parametrize("rule", ["median", "mean", "most-frequent", "-1"])
def test_gaps_are_filled_from_the_whole_table_and_counted(cli, gappy, rule):
    inputs = gappy[NUMBERS]
    values = {
        "median": inputs.median(),
        "mean": inputs.mean(),
        "most-frequent": inputs.mode().iloc[0],
        "-1": -1,
    }
    expected = trained(scaled(inputs.fillna(values[rule])), gappy.left)
    result = holds(cli, f"--preprocess saved/scaler.pkl --fill={rule}", expected)
    assert result["data"]["gaps"] == {"age": 43, "income": 6}
    model = mlp_eval.load_model("net.json")
    found = mlp_eval.predict(model, mlp_eval.load_data("raw.csv", limit=6)).probabilities
    np.testing.assert_allclose(found, expected[:6], atol=1e-9)


def test_fill_and_scale_are_fitted_on_the_training_table(cli, gappy):
    training, test = gappy[:200], gappy[200:]
    training.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    filled = pd.get_dummies(gappy[["sex", *NUMBERS]].fillna(training[NUMBERS].median()))
    inputs = pd.DataFrame(MinMaxScaler().fit(filled[:200]).transform(filled), columns=filled.columns)
    holds(
        cli, "--fill median --scale minmax --fit-on train.csv", trained(inputs, gappy.left)[200:], "test.csv"
    )


def test_a_gap_that_nothing_fills_is_named(cli, gappy):
    trained(scaled(gappy[["floor", "age"]].fillna(0)), gappy.left)
    command = "evaluate --weights net.pkl --preprocess saved/scaler.pkl --data raw.csv --label-column left"
    cli(command).fails(1, "line 7", "age", "--fill")
    cli(command, "--fill often").fails(2, "--fill often")


def pipeline(table, *numeric_steps):
    steps = make_column_transformer(
        (make_pipeline(*numeric_steps), NUMBERS), (OneHotEncoder(handle_unknown="ignore"), ["city"])
    )
    joblib.dump(whole := fitted(make_pipeline(steps, network()), table, table.left), "net.pkl")
    return whole


def test_unseen_categories_are_counted_but_a_whole_column_of_them_stops(cli, gappy):
    whole = pipeline(gappy, SimpleImputer(), StandardScaler())
    gappy.loc[:3, "city"] = "Quito"
    gappy.to_csv("raw.csv", index=False)
    assert holds(cli, "", whole.predict_proba(gappy))["data"]["unseen_categories"] == {"city": 4}
    command = "evaluate --weights net.json --data raw.csv"
    cli(command, "--fill 0").fails(2, "Leave out --fill")
    cli(command, "--scale unit").fails(2, "Leave out --scale")
    for lyon in "LYON", "\N{FULLWIDTH LATIN CAPITAL LETTER L}yon":
        gappy.replace("Lyon", lyon).to_csv("raw.csv", index=False)
        cli(command).fails(1, "letter case")
    gappy.assign(city=gappy.city.factorize()[0]).to_csv("raw.csv", index=False)
    cli(command).fails(1, "city has none of the model's categories")


@pytest.mark.parametrize("has_names", [True, False])
def test_a_header_over_a_few_rows_of_text_is_never_scored(table, has_names):
    texts = table[["city", "sex"]]
    whole = make_pipeline(OneHotEncoder(handle_unknown="ignore"), network())
    joblib.dump(fitted(whole, texts if has_names else texts.to_numpy(), table.left), "net.pkl")
    texts[:2].to_csv("new.csv", index=False)
    if not has_names:
        with pytest.raises(mlp_eval.FileError, match="may be a header"):
            mlp_eval.predict(mlp_eval.load_model("net.pkl"), "new.csv")
    model = mlp_eval.load_model("net.pkl", feature_names=None if has_names else "city,sex")
    assert len(mlp_eval.predict(model, "new.csv").names) == 2


def test_a_pipeline_that_starts_from_the_table_needs_no_word_on_scaling(cli, table):
    table.income /= 1e4
    table.to_csv("raw.csv", index=False)
    holds(cli, "", pipeline(table, "passthrough").predict_proba(table))


@pytest.mark.parametrize("scales_all", [False, True])
def test_thousands_of_categories_take_little_memory(scales_all):
    random = np.random.default_rng(0)
    codes = np.char.add("z", random.integers(0, 3000, 20_000).astype(str))
    table = pd.DataFrame({"zip": codes, "size": random.normal(size=20_000), "label": np.arange(20_000) % 2})
    table.to_csv("raw.csv", index=False)
    columns = make_column_transformer(
        (StandardScaler(), ["size"]), (OneHotEncoder(drop="first", handle_unknown="ignore"), ["zip"])
    )
    steps = [columns, *[StandardScaler(with_mean=False)] * scales_all, MLPClassifier((4,), max_iter=1)]
    joblib.dump(whole := fitted(make_pipeline(*steps), table[:9000], table.label[:9000]), "net.pkl")
    code, errors, peak = peak_megabytes("evaluate", "--weights", "net.pkl", "--data", "raw.csv")
    assert (code, peak < 250) == (0, True), (errors, peak)
    found = mlp_eval.predict(mlp_eval.load_model("net.pkl"), table[-500:]).probabilities
    with pytest.warns(UserWarning, match="unknown categories"):
        np.testing.assert_allclose(found, whole.predict_proba(table[-500:]), atol=1e-9)


@pytest.mark.parametrize("ahead", [[], [SimpleImputer()]], ids=["in the network", "in the preprocessing"])
def test_a_value_that_a_step_cannot_take_is_named_by_its_row(cli, table, ahead):
    steps = [*ahead, FunctionTransformer(np.log), StandardScaler(), network()]
    joblib.dump(fitted(make_pipeline(*steps), table[NUMBERS], table.left), "net.pkl")
    table.loc[250, "age"] = -3
    table.to_csv("raw.csv", index=False)
    command = "evaluate --weights net.pkl --data raw.csv --label-column left --batch-size 7"
    cli(command).fails(1, "raw.csv: row 250 (counting from 0), in the model's", "-3 has no finite result")


def test_two_models_take_one_column_in_two_ways(cli, table):
    whole = pipeline(table, StandardScaler())
    Path("net.pkl").rename("saved/whole.pkl")
    expected = trained(scaled(pd.get_dummies(table[["age", "city"]])), table.left)
    result = cli(
        "compare saved/whole.pkl net.pkl --preprocess saved/scaler.pkl",
        "--data raw.csv --label-column left --format json",
    ).json
    assert result["a"]["correct"] == (whole.predict(table) == table.left).sum()
    assert result["b"]["correct"] == (expected.argmax(axis=1) == table.left).sum()


def test_stored_preprocessing_is_plain_json_and_converts_to_itself(cli, gappy):
    pipeline(gappy, SimpleImputer(add_indicator=True), MinMaxScaler(clip=True))
    assert cli("convert-weights net.pkl").code == cli("convert-weights net.json -o again.json").code == 0
    json.loads(Path("net.json").read_text(), parse_constant=pytest.fail)
    assert Path("net.json").read_bytes() == Path("again.json").read_bytes()


STORED = """{
"mlp_eval": {"format": 2, "output": "sigmoid", "feature_names": ["size", "colour", "wet"],
  "label_names": ["ripe"], "fill": "median",
  "fill_values": {"size": 2.0}, "takes_raw_columns": true, "structure": "chain",
  "lone_encoders": [{"name": "wet.pkl", "classes": ["no", "yes"], "column": null}]},
"preprocessing": {"name": "by hand", "input_width": 3,
  "categories": {"1": {"names": ["red"], "is_closed": false}},
  "outputs": null, "carried": {"0": 0, "1": 2}, "numeric": [], "keeps_columns": false, "steps": [
  {"operation": "select", "name": "numbers", "columns": [0, 2]},
  {"operation": "select", "name": "text", "inputs": [0], "columns": [1]},
  {"operation": "recode", "name": "red", "keys": [0, null], "values": [1, 0.5],
   "other": 0, "is_strict": false},
  {"operation": "concat", "name": "all", "inputs": [1, 3]}]},
"steps": [{"operation": "dense", "name": "sum", "weights": [[0.1], [-1], [1]], "bias": [0]}]
}"""


def test_a_stored_file_with_preprocessing_opens():
    """This is what a release has written, so it must never be changed to suit the reader."""
    Path("net.json").write_text(STORED)
    Path("fruit.csv").write_text("colour,ripe,size,wet\nred,1,1,no\ngreen,0,,yes\n,1,3,no\n")
    found = mlp_eval.predict(mlp_eval.load_model("net.json"), "fruit.csv").probabilities[:, 1]
    np.testing.assert_allclose(found, 1 / (1 + np.exp([-1.1, 0.8, -0.8])), rtol=1e-6)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[1, 3]", "[1, 4]"),
        ("[0, 2]", "[0, 3]"),
        ("[0, 2]", "[0, 1.5]"),
        ("[0, null]", "[null, 0]"),
        ('"1": {', '"7": {'),
    ],
)
def test_stored_preprocessing_that_does_not_fit_is_refused(old, new):
    Path("net.json").write_text(STORED.replace(old, new))
    with pytest.raises(mlp_eval.FileError) as caught:
        mlp_eval.load_model("net.json")
    assert "damaged" not in str(caught.value)
