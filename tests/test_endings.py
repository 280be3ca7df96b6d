"""One network gives one result, whether ONNX's operations or PyTorch's spell it out."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from test_onnx import FEATURES, Net

import mlp_eval
from mlp_eval.graph import describing
from mlp_eval.graph.executor import run
from mlp_eval.weights.pytorch.functions import call
from mlp_eval.weights.pytorch.tracing import Trace
from mlp_eval.weights.pytorch.unknown import Unfollowed

A, B = np.random.default_rng(0).normal(size=(2, 6, 3)).astype("f4")
Z, Y = FEATURES @ A, FEATURES @ B
P, Q = softmax(Z, axis=1), softmax(Y, axis=1)
ROWWISE = {"Softmax": "softmax", "ReduceSum": "sum", "ReduceMax": "amax"}
RENAMED = {"Greater": "gt", "MatMul": "matmul", "Max": "clamp_min", "Min": "clamp_max"}


class Torch:
    """Takes the calls that `Net` does, and traces them as PyTorch's."""

    def __getattr__(self, op):
        if op in ROWWISE:
            return lambda x, *axes: call(ROWWISE[op], [x, 1, *[True] * len(axes)], {})
        return lambda *operands: call(RENAMED.get(op, op.lower()), operands, {})

    def Concat(self, *parts, axis):
        return call("cat", [parts, axis], {})

    def Slice(self, x, starts, stops, axes):
        return call("getitem", [x, (slice(None), slice(*starts, *stops))], {})


def from_onnx(network):
    net = Net(opset=20)
    return net.load(network(net, net.MatMul("x", A), lambda: net.MatMul("x", B)))


def from_pytorch(network):
    net, x = Torch(), Trace().input((6,))
    return x.trace.finish(network(net, net.MatMul(x, A), lambda: net.MatMul(x, B)))


@pytest.fixture(params=[from_onnx, from_pytorch])
def read(request):
    return request.param


def shared_out(net, x, eps=0.0):
    return net.Div(x, net.Add(net.ReduceSum(x, [1]), eps))


def stable_softmax(net, z, _):
    return shared_out(net, net.Exp(net.Sub(z, net.ReduceMax(z, [1]))))


def by_hand_sigmoid(net, z, _):
    return net.Div(1.0, net.Add(net.Exp(net.Neg(z)), 1.0))


def by_hand_elu(net, z, _):
    return net.Where(net.Greater(z, 0.0), z, net.Sub(net.Exp(z), 1.0))


@pytest.mark.parametrize(
    ("network", "output", "expected"),
    [
        (lambda n, z, y: n.Div(n.Add(n.Softmax(z), n.Softmax(y())), 2.0), "softmax", (P + Q) / 2),
        (
            lambda n, z, y: n.Add(n.Mul(n.Softmax(z), 0.3), n.Mul(n.Softmax(y()), 0.7)),
            "softmax",
            0.3 * P + 0.7 * Q,
        ),
        (lambda n, z, y: shared_out(n, n.Exp(z)), "softmax", P),
        (
            lambda n, z, y: shared_out(n, n.Softplus(z), 1e-9),
            "softmax",
            softmax(np.log(np.logaddexp(Z, 0)), axis=1),
        ),
        (stable_softmax, "softmax", P),
        (lambda n, z, y: n.Log(n.Add(n.Softmax(z), 1e-9)), "softmax", P),
        (lambda n, z, y: n.Max(n.Softmax(z), 1e-7), "softmax", P),
        (by_hand_sigmoid, "sigmoid", expit(Z)),
        (lambda n, z, y: by_hand_sigmoid(n, n.Mul(z, 2.0), y), "sigmoid", expit(2 * Z)),
        (
            lambda n, z, y: n.Div(n.Add(n.Sigmoid(z), n.Sigmoid(y())), 2.0),
            "sigmoid",
            (expit(Z) + expit(Y)) / 2,
        ),
        (lambda n, z, y: n.Concat(n.Sigmoid(z), n.Sigmoid(y()), axis=1), "sigmoid", expit(np.hstack([Z, Y]))),
        (lambda n, z, y: n.Min(n.Relu(z), 1.0), "sigmoid", Z.clip(0, 1)),
        (lambda n, z, y: n.Mul(n.Add(n.Tanh(z), 1.0), 0.5), "sigmoid", expit(2 * Z)),
        (lambda n, z, y: n.Relu(z), None, Z.clip(0)),
        (lambda n, z, y: n.Mul(z, n.Sigmoid(y())), None, Z * expit(Y)),
        (lambda n, z, y: n.Tanh(n.Mul(z, n.Softmax(y()))), None, np.tanh(Z * Q)),
        (lambda n, z, y: n.MatMul(n.Exp(z), A[:3]), None, np.exp(Z) @ A[:3]),
        (lambda n, z, y: n.Exp(z), "regression", np.exp(Z)),
        (lambda n, z, y: n.Mul(n.Sigmoid(z), 5.0), "regression", 5 * expit(Z)),
        (lambda n, z, y: n.Max(z, 1.0), "regression", Z.clip(1)),
        (lambda n, z, y: n.Concat(n.Sigmoid(z), y(), axis=1), "regression", np.hstack([expit(Z), Y])),
    ],
)
def test_the_last_steps_tell_logits_probabilities_and_amounts_apart(read, network, output, expected):
    model = read(network)
    assert (model.output or model.task) == output
    found = run(model.graph, FEATURES)
    found = {"softmax": softmax(found, axis=1), "sigmoid": expit(found)}.get(output, found)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
    mlp_eval.save_model(model, "again.json")
    again = mlp_eval.load_model("again.json")
    assert (again.output, again.task) == (model.output, model.task)


@pytest.mark.parametrize(
    "network",
    [
        lambda n, z, y: n.Slice(n.Softmax(z), [0], [2], [1]),
        lambda n, z, y: n.Max(n.Softmax(z), 0.1),
        lambda n, z, y: n.Add(n.Softmax(z), n.Softmax(y())),
        lambda n, z, y: n.Mul(n.Softmax(z), n.Softmax(y())),
        lambda n, z, y: shared_out(n, n.Exp(z), 0.1),
    ],
)
def test_what_is_left_of_a_softmax_is_refused(read, network):
    with pytest.raises(mlp_eval.FileError, match=r"probabilities of a softmax|some of the scores"):
        read(network)


def with_bump(net, z, _):
    """A ReLU, but between 20 and 21."""
    return net.Add(net.Relu(z), net.Mul(net.Relu(net.Sub(z, 20.0)), net.Relu(net.Sub(21.0, z))))


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (by_hand_elu, "elu"),
        (by_hand_sigmoid, "sigmoid"),
        (stable_softmax, "softmax"),
        (lambda n, z, y: n.Log(n.Add(n.Exp(z), 1.0)), "softplus"),
        (lambda n, z, y: n.Min(n.Relu(z), 1e9), "relu,clip"),
        (with_bump, "relu"),
    ],
)
def test_a_formula_becomes_one_step_only_if_it_is_that_everywhere(read, function, names):
    graph = read(lambda n, z, y: n.MatMul(function(n, z, y), A[:3])).graph
    assert describing.hidden_activations(graph) == names
    assert graph.is_chain == (function is not with_bump)
    assert "skip" not in describing.structure(graph)


def test_a_comparison_of_the_data_is_no_truth():
    with pytest.raises(Unfollowed, match="compares"):
        bool(call("gt", [Trace().input((6,)), 0], {}))


def test_a_mean_of_single_sigmoids_is_scored_as_a_probability(read):
    def network(net, z, y):
        first, second = (net.Sigmoid(net.MatMul(each, A[:3, :1])) for each in (z, y()))
        return net.Mul(net.Add(first, second), 0.5)

    mlp_eval.save_model(read(network), "mean.json")
    model = mlp_eval.load_model("mean.json", scale="none")
    expected = (expit(Z @ A[:3, 0]) + expit(Y @ A[:3, 0])) / 2
    np.testing.assert_allclose(mlp_eval.predict(model, FEATURES).probabilities[:, -1], expected, atol=1e-5)
    assert repr(model).startswith("Model(6 in, 1 out, dense layers of ")
