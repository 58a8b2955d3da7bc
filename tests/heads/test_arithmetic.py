"""Gradients against finite differences, and the server's three ways to update."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from neembed.heads.learner import ModelState, Scaling, StepSize, product
from neembed.heads.losses import ManyLabels, OneLabel, SquaredError
from neembed.heads.network import Network
from neembed.heads.sampling import Samples, cut
from neembed.heads.server import Push, Server
from neembed.runtime import Peers

PACE = StepSize(1.0, 1)


def differences(loss, values, step=1e-6):
    nudges = step * np.eye(values.size).reshape(-1, *values.shape)
    return np.array([(loss(values + nudge) - loss(values - nudge)) / (2 * step) for nudge in nudges])


@pytest.mark.parametrize(("hidden", "train_hidden"), [((), True), ((6, 4), True), ((6, 4), False)])
@pytest.mark.parametrize("task", ["one label", "many labels", "numbers"])
def test_gradients_match_finite_differences(task, hidden, train_hidden):
    random = np.random.default_rng(0)
    task_loss, targets = {
        "one label": (OneLabel(), random.integers(0, 3, 7)),
        "many labels": (ManyLabels(), csr_array(random.random((7, 3)) < 0.5)),
        "numbers": (SquaredError(np.zeros(3), np.ones(3)), random.normal(size=(7, 3))),
    }[task]
    network = Network((5, *hidden, 3), task_loss, Scaling(random.normal(size=5), 2.0), train_hidden, 0.0)
    weights, rows = random.normal(size=network.size), random.normal(size=(7, 5))

    def loss(weights, rows):
        return network.measure(network.forward(weights, rows), targets)["loss"]

    layers = network.forward(weights, rows)
    by_weights, by_rows = network.gradients(weights, layers, targets, True)
    trained = network.size if train_hidden else 5 * 3
    assert by_weights == pytest.approx(differences(lambda w: loss(w, rows), weights)[-trained:], abs=1e-5)
    assert by_rows.ravel() / 2.0 == pytest.approx(differences(lambda r: loss(weights, r), rows), abs=1e-5)
    assert np.array_equal(network.gradients(weights, layers, targets, False)[0], by_weights)


def test_products_do_not_depend_on_the_threads_of_blas():
    random = np.random.default_rng(0)
    for rows, inner, columns in (1001, 777, 333), (129, 4001, 1), (1, 3001, 515):
        left, right = random.random((rows, inner), np.float32), random.random((inner, columns), np.float32)
        with threadpool_limits(1):
            one = product(left, right)
            assert np.allclose(one, left @ right, rtol=1e-4)
        with threadpool_limits(2):
            assert np.array_equal(product(left, right), one)


class Descent:
    def step(self, state, gradient, samples, step_size):
        return ModelState(state.weights - step_size.rate * gradient / samples)


def weight(server):
    return server.pull()[1].weights.item()


def test_sum_reduces_in_the_order_of_the_partitions_and_takes_a_push_once():
    server = Server(Peers(1), Descent(), ModelState(np.zeros(1)), "sum")
    pushes = [Push(0, (index, 0), 1 + index, np.array([value]), 0) for index, value in enumerate([1e17, -1e17, 6])]
    assert [server.push(pushes[index], PACE) for index in (2, 0, 1, 2)] == ["taken"] * 3 + ["repeated"]
    assert weight(server) == 0
    server.end_round(PACE)
    assert weight(server) == -1  # in the order of arrival, the 6 would be rounded away
    assert server.push(pushes[0], PACE) == "repeated"


def test_average_weighs_partitions_by_their_size():
    server = Server(Peers(1), Descent(), ModelState(np.zeros(1)), "average")
    for index, (samples, value) in enumerate([(3, 1.0), (1, 5.0)]):
        server.push(Push(0, (index, 0), samples, ModelState(np.array([value])), 0), PACE)
    server.end_round(PACE)
    assert weight(server) == 2


def test_async_steps_at_once_and_refuses_a_stale_gradient():
    server = Server(Peers(1), Descent(), ModelState(np.zeros(1)), "async", max_staleness=1)
    pushes = [Push(0, (index, 0), 1, np.ones(1), 0) for index in range(3)]
    assert [server.push(push, PACE) for push in [*pushes, pushes[0]]] == ["taken", "taken", "stale", "repeated"]
    assert weight(server) == -2
    assert server.push(replace(pushes[2], version=2), PACE) == "taken"
    assert (server.end_round(PACE), weight(server)) == (1, -3)


@pytest.mark.parametrize("redraw", [False, True])
def test_each_epoch_draws_its_own_sample(redraw):
    samples = Samples(np.arange(1000), None, 0, 0.5, 0.2, redraw)
    (first, first_out), (second, second_out) = (map(set, samples.draw(epoch)) for epoch in (0, 1))
    assert (len(first), len(first_out), first & first_out, second & second_out) == (400, 200, set(), set())
    assert first == set(samples.draw(0)[0]) != second
    assert (first_out != second_out) == redraw


def test_no_class_is_held_out_whole():
    classes = np.array([0] * 90 + list(range(1, 11)))
    drawn, held_out = Samples(np.arange(100), classes, 0, 1.0, 0.5, classes=classes).draw(0)
    assert (set(classes[drawn]), len(held_out)) == (set(range(11)), 50)


@pytest.mark.parametrize(("count", "size"), [(1, 5), (7, 5), (9, 1), (1001, 10)])
def test_batches_hold_every_sample_once(count, size):
    batches = [batch for partition in cut(np.arange(count), 8, size, 4) for batch in partition]
    assert np.concatenate(batches).tolist() == list(range(count))
    assert all(1 <= len(batch) <= size for batch in batches)
