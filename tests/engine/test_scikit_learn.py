"""Pipelines exported by skl2onnx with its defaults give scikit-learn's answers, row by row."""

import numpy as np
import pytest
from engine.graphs import Graph
from engine.runner import BAD_INPUT, Refused
from onnx import helper

ROWS = 60
NUMBERS = np.random.default_rng(0).normal(2, 3, (ROWS, 5)).astype(np.float32)
CODES = np.random.default_rng(1).choice([-3, 0, 4, 90], (ROWS, 2))
GAPS = np.where(NUMBERS > 5, np.nan, NUMBERS)
TWO, THREE = np.where(NUMBERS[:, 0] > 2, 7, -1), NUMBERS[:, :3].argmax(1) * 10


def pipelines():
    from sklearn import decomposition, feature_selection, impute, linear_model, neural_network, preprocessing
    from sklearn.compose import ColumnTransformer

    def network(kind):
        return getattr(neural_network, kind)(hidden_layer_sizes=(8, 6), max_iter=20, random_state=0)

    columns = ColumnTransformer([("a", preprocessing.MinMaxScaler(), [0, 3]), ("b", "passthrough", [4, 1])])
    return [
        ([preprocessing.StandardScaler(), network("MLPClassifier")], NUMBERS, THREE),
        ([preprocessing.RobustScaler(), network("MLPClassifier")], NUMBERS, TWO),
        ([impute.SimpleImputer(), preprocessing.MaxAbsScaler(), network("MLPRegressor")], GAPS, NUMBERS[:, 0]),
        ([columns, linear_model.LogisticRegression()], NUMBERS, THREE),
        ([preprocessing.Normalizer("l1"), linear_model.LogisticRegression()], NUMBERS, TWO),
        ([decomposition.PCA(3), linear_model.SGDClassifier("log_loss", alpha=1, random_state=0)], NUMBERS, THREE),
        ([preprocessing.PolynomialFeatures(), linear_model.Ridge()], NUMBERS, NUMBERS[:, :2] ** 2),
        ([feature_selection.SelectKBest(k=3), preprocessing.Binarizer(threshold=2.0)], NUMBERS, TWO),
        ([preprocessing.Normalizer()], NUMBERS, None),
        ([preprocessing.KBinsDiscretizer(3, encode="onehot-dense")], NUMBERS, None),
        ([preprocessing.OneHotEncoder(sparse_output=False)], CODES, None),
        ([preprocessing.OrdinalEncoder()], CODES, None),
    ]


def answers_of(pipeline, x):
    if hasattr(pipeline, "predict_proba"):
        return [pipeline.predict(x), pipeline.predict_proba(x)]
    return [(pipeline.predict if hasattr(pipeline, "predict") else pipeline.transform)(x).reshape(ROWS, -1)]


@pytest.mark.framework
@pytest.mark.filterwarnings("ignore")
def test_pipelines_agree_with_scikit_learn(engine):
    from skl2onnx import to_onnx
    from sklearn.pipeline import make_pipeline

    for steps, x, target in pipelines():
        pipeline = make_pipeline(*steps).fit(x, target)
        answers = engine.run(to_onnx(pipeline, x[:1]), [x])
        assert engine.plan.splits_rows, f"{pipeline}: {engine.plan.why_whole}"
        for got, want in zip(answers, answers_of(pipeline, x), strict=True):
            assert got.shape == want.shape, pipeline
            np.testing.assert_allclose(got, want, atol=2e-5 * np.abs(want).max(), err_msg=str(pipeline))


def encoder(**attributes):
    g = Graph()
    y = g.OneHotEncoder(g.input(["N", 1], np.int64), domain="ai.onnx.ml", **attributes)
    opsets = [helper.make_opsetid("", g.opset), helper.make_opsetid("ai.onnx.ml", 1)]
    model = helper.make_model(g.graph(y), opset_imports=opsets, ir_version=8)
    model.graph.output[0].type.tensor_type.elem_type = 1
    return model


def test_an_unknown_category_gives_zeros_or_an_error_as_the_model_says(engine):
    x = np.array([[9], [5]])
    assert engine.run(encoder(cats_int64s=[3, 9]), [x])[0].tolist() == [[[0, 1]], [[0, 0]]]
    with pytest.raises(Refused, match="5 is not among its 2 categories") as refusal:
        engine.run(encoder(cats_int64s=[3, 9], zeros=0), [x])
    assert refusal.value.code == BAD_INPUT


def test_text_categories_are_refused_with_advice(engine):
    with pytest.raises(Refused, match=r"OneHotEncoder.*number the classes"):
        engine.run(encoder(cats_strings=["a"]), [np.array([[0]])])
