"""Each plasticity formula against a count or a numerical rank."""

import itertools
import json
import math

import numpy as np
import pytest
from click.testing import CliRunner

from mnemogate.cli import main
from mnemogate.model import Bcpnn, Cmac, Hopfield, InputError
from mnemogate.model.plasticity import (
    Module,
    Network,
    analyse,
    analyse_memory,
    closed_form,
    examples_estimate,
    jacobian_rank,
    read_network,
)


def random_graph(rng):
    """Sparse enough that a closed form often holds."""
    count = int(rng.integers(1, 7))
    links = np.triu(rng.integers(1, 5, (count, count)) * (rng.random((count, count)) < 0.4), 1)

    def own(lines):
        return int(rng.integers(1, 6)) if not lines.any() or rng.random() < 0.1 else 0

    return Network(
        {
            str(i): Module(
                own(links[:, i]), own(links[i]), {str(j): int(n) for j, n in enumerate(links[i]) if n}
            )
            for i in range(count)
        }
    )


def test_closed_forms_equal_the_jacobians_rank():
    rng = np.random.default_rng(0)
    networks = [random_graph(rng) for _ in range(300)]
    networks += [Network.layered(rng.integers(1, 9, rng.integers(2, 12))) for _ in range(50)]
    solved = [network for network in networks if closed_form(network) is not None]
    assert 150 < len(solved) < 330
    assert [closed_form(network) for network in solved] == [jacobian_rank(network) for network in solved]


def test_published_and_known_values():
    assert analyse(Network.layered([2, 1, 2])).degrees_of_freedom == 3
    wide = Network(
        {a: Module(inputs=4, to={"c": 2, "d": 1}) for a in "ab"} | dict.fromkeys("cd", Module(outputs=3))
    )
    assert closed_form(wide) == wide.weights - (4 + 1 + 4 + 1)
    assert analyse(Network(dict.fromkeys("ab", Module(4, 4)))).examples == 2
    assert examples_estimate(8, 8, 38) == 2 and examples_estimate(8, 8, 39) == 3


@pytest.mark.parametrize("stages", [3, 4, 5])
def test_a_butterfly_has_no_closed_form_here_but_loses_one_freedom_a_line(stages):
    half = 1 << (stages - 1)
    network = Network(
        {
            f"{s}.{i}": Module(2 * (s == 0), 2, {})
            if s == stages - 1
            else Module(2 * (s == 0), 0, {f"{s + 1}.{i}": 1, f"{s + 1}.{i ^ 1 << s}": 1})
            for s in range(stages)
            for i in range(half)
        }
    )
    result = analyse(network)
    assert result.closed_form is None
    assert result.degrees_of_freedom == network.weights - 2 * half * (stages - 1)


def test_wirings_are_counted_and_bounded():
    modules = {"a": Module(inputs=1, to={"c": 2, "d": 1}), "b": Module(inputs=3, to={"d": 2})}
    result = analyse(Network(modules | {"c": Module(outputs=2), "d": Module(outputs=2)}))
    wirings = math.prod(len(set(itertools.permutations(owners))) for owners in ("abbb", "xxyzz", "ccdd"))
    assert result.wiring_bits == pytest.approx(math.log2(wirings))
    assert result.wiring_bits < result.wiring_bits_stirling < result.wiring_bits_bound == 4 + 5 * 2 + 4
    equal = analyse(Network(dict.fromkeys("abcd", Module(100_000, 100_000))))
    assert equal.wiring_bits_stirling == equal.wiring_bits_bound == pytest.approx(equal.wiring_bits, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("layers = [3]", "number of layer sizes"),
        ("layers = [3, 0]", "a layer's size"),
        ("layers = [3, 2.5]", "Expected `int`"),
        ("layer = [3, 2]", "unknown field"),
        ("", "either layers or modules"),
        ("layers = [", "does not describe"),
        ("modules.a = {inputs = 1, to = {b = 1}}", "'b', which is not a module"),
        ("modules.a = {inputs = 1}", "no outputs and no lines out"),
        ("modules.a = {inputs = 1, outputs = 1, to = {a = 1}}", "loop: a -> a"),
    ],
)
def test_bad_files_are_refused(text, message, tmp_path):
    (tmp_path / "net.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_network(tmp_path / "net.toml")


def test_large_networks_use_the_closed_form_or_are_refused():
    assert analyse(Network.layered([10**6, 10, 10**6])).jacobian_rank is None
    with pytest.raises(InputError, match="Jacobian"):
        analyse(Network({"a": Module(900, to={"b": 9}), "b": Module(900, 900)}))


def cmac(levels, **parameters):
    return Cmac(levels=levels, bounds=[(0, 1)] * len(levels), target_bounds=(0, 1), **parameters).started()


def test_diagonal_cmac_ranks():
    results = [analyse_memory(cmac((33, 33), tilings=p, offsets="diagonal")) for p in (2, 4, 8, 16, 32)]
    assert [each.cells for each in results] == [578, 324, 200, 144, 128]
    assert [each.rank for each in results] == [577, 321, 193, 129, 97]


@pytest.mark.parametrize(
    ("levels", "tilings", "hash_size"),
    [((7,), 3, None), ((6, 5, 4), 4, None), ((3, 9), 8, None), ((12, 12), 4, 40)],
)
def test_cmac_rank_is_that_of_the_functions_it_computes(levels, tilings, hash_size):
    memory = cmac(levels, tilings=tilings, hash_size=hash_size, bits=None, rate=1.0)
    grid = np.array(list(itertools.product(*(np.linspace(0, 1, count) for count in levels))))
    footprints = [memory.clear().partial_fit(point[None], [1.0]).predict(grid) - 0.5 for point in grid]
    assert analyse_memory(memory).rank == np.linalg.matrix_rank(np.array(footprints), tol=1e-9)


def test_bcpnn_wiring_bits_are_the_floor_on_index_bits():
    sparse = analyse_memory(Bcpnn(10, 10, slots=3))
    assert (sparse.synapses, sparse.index_bits) == (2700, 2700 * 4)
    assert sparse.wiring_bits == pytest.approx(900 * math.log2(math.comb(10, 3)))
    dense = analyse_memory(Bcpnn(10, 10))
    assert (dense.wiring_bits, dense.index_bits) == (0, 0)
    pruned = analyse_memory(
        Bcpnn(10, 10).fit(np.random.default_rng(0).integers(10, size=(20, 10))).prune(0.2)
    )
    assert pruned.synapses == 1800
    assert pruned.index_bits > pruned.wiring_bits == pytest.approx(math.log2(math.comb(9000, 1800)))


def test_the_command_reads_networks_and_models(tmp_path):
    def run(name, *options):
        return CliRunner().invoke(main, ["plasticity", str(tmp_path / name), *options])

    (tmp_path / "net.toml").write_text("layers = [8, 3, 8]")
    cmac((33, 33), tilings=4).save(tmp_path / "cmac.npz")
    Hopfield(4).save(tmp_path / "hopfield.npz")
    assert json.loads(run("net.toml", "--json").stdout)["degrees_of_freedom"] == 39
    assert "39 (closed form: 39; the Jacobian's rank: 39)" in run("net.toml").stdout
    assert json.loads(run("cmac.npz", "--json").stdout)["rank"] == 321
    assert run("hopfield.npz").exit_code == 1 and "CMAC and BCPNN" in run("hopfield.npz").stderr
