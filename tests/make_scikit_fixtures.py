"""Seeded pipelines of every kind, for any scikit-learn from 1.0 on.

Run with an old release installed, it writes a few, with their outputs, to fixtures/scikit/.
"""

import inspect
import json
import random
import sys
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import sklearn
from sklearn import compose, decomposition, ensemble, impute, neural_network, pipeline
from sklearn import feature_selection as selection
from sklearn import linear_model as linear
from sklearn import preprocessing as pre

NUMBERS, KINDS = ["age", "pay", "kids", "debt"], ["town", "sex", "floor", "owns"]


def table(seed, rows=60, is_new=False):
    """A new table has categories that the others lack."""
    rng = np.random.RandomState(seed)
    towns = ["Oslo"] * 6 + ["Rome"] * 4 + ["Bern", "Kyiv", np.nan] + ["Lima"] * (2 * is_new)
    frame = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, rows).round(1),
            "town": pd.Series([towns[at] for at in rng.randint(len(towns), size=rows)]),
            "pay": np.where(rng.rand(rows) < 0.15, np.nan, rng.lognormal(8, 1, rows).round(2)),
            "sex": rng.choice(["f", "m"], rows),
            "kids": rng.randint(1, 4, rows),
            "floor": rng.choice([1, 1, 1, 2, 2, 3, 7] + [9] * is_new, rows),
            "debt": rng.uniform(0.1, 3, rows).round(2),
            "owns": rng.rand(rows) < 0.4,
        }
    )
    return frame, (frame["age"] / 30 + frame["debt"] + rng.rand(rows)).to_numpy()


class Draw(random.Random):
    def make(self, estimator, /, **choices):
        """With one choice for each setting that this release has."""
        known = inspect.signature(estimator).parameters
        drawn = {name: self.choice(values) for name, values in choices.items()}
        return estimator(**{name: value for name, value in drawn.items() if name in known})

    def scaler(self):
        both = [True, False]
        return self.choice(
            [
                self.make(pre.StandardScaler, with_mean=both, with_std=both),
                self.make(pre.MinMaxScaler, clip=both, feature_range=[(0, 1), (-1, 3)]),
                self.make(pre.MaxAbsScaler, clip=both),
                self.make(pre.RobustScaler, with_centering=both, with_scaling=both, unit_variance=both),
                self.make(pre.PowerTransformer, standardize=both),
                self.make(
                    pre.QuantileTransformer, n_quantiles=[7, 30], output_distribution=["uniform", "normal"]
                ),
            ]
        )

    def mixer(self):
        both = [True, False]
        return self.choice(
            [
                self.make(pre.Normalizer, norm=["l1", "l2", "max"]),
                self.make(decomposition.PCA, n_components=[2, 3], whiten=both),
                self.make(decomposition.IncrementalPCA, n_components=[2], whiten=both),
                decomposition.TruncatedSVD(2, random_state=0),
                self.make(
                    pre.PolynomialFeatures, degree=[2, 3, (2, 3)], interaction_only=both, include_bias=both
                ),
                pipeline.make_union(decomposition.PCA(1), pre.MaxAbsScaler()),
                "passthrough",
            ]
        )

    def selector(self):
        test, forest = [selection.f_regression], {"n_estimators": 3, "max_depth": 3, "random_state": 0}
        models = [linear.Ridge(), linear.Lasso(0.001), linear.ElasticNet(0.001, l1_ratio=1)]
        models += [ensemble.RandomForestRegressor(**forest), ensemble.GradientBoostingRegressor(**forest)]
        tests = [selection.SelectFpr, selection.SelectFdr, selection.SelectFwe]
        return self.choice(
            [
                self.make(selection.SelectKBest, score_func=test, k=[1, 2, "all"]),
                self.make(selection.SelectPercentile, score_func=test, percentile=[60, 75, 100]),
                self.make(self.choice(tests), score_func=test, alpha=[0.9]),
                selection.GenericUnivariateSelect(test[0], mode="k_best", param=2),
                selection.VarianceThreshold(),
                selection.RFE(linear.Ridge(), n_features_to_select=2, step=0.5),
                self.make(
                    selection.SelectFromModel,
                    estimator=models,
                    threshold=[None, "median", "0.5*mean"],
                    max_features=[None, 2],
                ),
                None,
            ]
        )

    def encoder(self):
        rare = {"min_frequency": [None, None, 8], "max_categories": [None, None, 3]}
        unknown = (
            ["ignore", "infrequent_if_exist"] if hasattr(pre.OneHotEncoder(), "min_frequency") else ["ignore"]
        )
        one_hot = self.make(
            pre.OneHotEncoder, drop=[None, "first", "if_binary"], handle_unknown=unknown, **rare
        )
        ordinal = self.make(
            pre.OrdinalEncoder,
            handle_unknown=["use_encoded_value"],
            unknown_value=[-1, np.nan],
            encoded_missing_value=[np.nan, -2],
            **rare,
        )
        imputer = self.make(impute.SimpleImputer, strategy=["most_frequent", "constant"])
        steps = self.choice([[one_hot], [one_hot], [ordinal, impute.SimpleImputer()]])
        return pipeline.make_pipeline(self.choice([imputer, "passthrough"]), *steps)

    def numeric(self):
        imputer = self.make(
            impute.SimpleImputer,
            strategy=["mean", "median", "most_frequent", "constant"],
            add_indicator=[False, True],
        )
        function = self.make(pre.FunctionTransformer, func=[None, np.log1p, np.sqrt, np.abs, np.cbrt])
        first = self.sample([imputer, function], 2)
        return pipeline.make_pipeline(*first, self.scaler(), self.scaler(), self.mixer(), self.selector())

    def columns(self, names, frame):
        places = [frame.columns.get_loc(name) for name in names]
        return self.choice(
            [
                names,
                pd.Index(names),
                places,
                [place - frame.shape[1] for place in places],
                frame.columns.isin(names),
                slice(places[0], None, 2),
                compose.make_column_selector("|".join(names)),
            ]
        )

    def preprocessing(self, frame):
        branches = [("numbers", self.numeric(), self.columns(NUMBERS, frame)), ("none", pre.Normalizer(), [])]
        remainder = self.choice(["drop", "passthrough", pre.StandardScaler()])
        kinds = self.choice([KINDS[:2], self.columns(KINDS, frame)])
        return self.make(
            compose.ColumnTransformer,
            transformers=[[*branches, ("kinds", self.encoder(), kinds)]],
            remainder=[remainder],
            transformer_weights=[None, {"kinds": 0.5}],
            sparse_threshold=[0, 1],
        )

    def regressor(self):
        plain = self.choice(
            [
                self.make(
                    neural_network.MLPRegressor, hidden_layer_sizes=[(3,)], max_iter=[3], random_state=[0]
                ),
                self.make(linear.LinearRegression, fit_intercept=[True, False]),
                linear.Ridge(),
                linear.Lasso(0.01),
            ]
        )
        return self.choice(
            [
                plain,
                self.make(linear.TweedieRegressor, power=[0, 1.5]),
                compose.TransformedTargetRegressor(linear.Ridge(), func=np.log1p, inverse_func=np.expm1),
                compose.TransformedTargetRegressor(linear.Ridge(), transformer=self.scaler()),
            ]
        )

    def classifier(self):
        release = tuple(map(int, sklearn.__version__.split(".")[:2]))
        solvers = ["lbfgs"] + ["liblinear"] * (release < (1, 8)) + ["newton-cholesky"] * (release >= (1, 2))
        return self.choice(
            [
                neural_network.MLPClassifier((3,), max_iter=3, random_state=0),
                self.make(linear.LogisticRegression, solver=solvers, max_iter=[5]),
                self.make(linear.LogisticRegression, multi_class=["ovr", "multinomial"], max_iter=[5]),
                linear.SGDClassifier("log_loss" if release >= (1, 1) else "log", alpha=1, random_state=0),
            ]
        )


def example(seed):
    """A fitted pipeline, a table that it has not seen, and its probabilities or amounts for that."""
    draw, (frame, amounts), (new, _) = Draw(seed), table(seed), table(seed + 1, rows=15, is_new=True)
    steps = [draw.preprocessing(frame), pre.MaxAbsScaler()]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if seed % 2:
            estimator = pipeline.make_pipeline(*steps, draw.regressor()).fit(frame, amounts)
            return estimator, new, estimator.predict(new)
        labels = np.digitize(amounts, draw.choice([[3.6], [3.2, 4.2]]))
        estimator = pipeline.make_pipeline(*steps, draw.classifier()).fit(frame, labels)
        return estimator, new, estimator.predict_proba(new)


def write(folder, seeds):
    folder.mkdir(exist_ok=True)
    for seed in seeds:
        estimator, new, outputs = example(seed)
        stem = folder / f"{sklearn.__version__}-{seed}"
        joblib.dump(estimator, f"{stem}.joblib", compress=9)
        expected = {"table": new.to_csv(index=False), "outputs": outputs.tolist()}
        Path(f"{stem}.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write(Path(__file__).parent / "fixtures" / "scikit", map(int, sys.argv[1:]))
