"""The same idea has the same name, default and return type in every estimator."""

import inspect
import pickle

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.base import clone

from mnemogate import model
from mnemogate.hw import design_for
from mnemogate.model import InputError, kinds, modelfile
from tests.memories import CASES, EMPTY
from tests.write_fixtures import trained

each_type = pytest.mark.parametrize("kind", [*kinds.estimator_types()], ids=lambda kind: kind.__name__)
LEARNERS = [name for name in CASES if name not in ("rbf", "bcpnn-pruned")]


def look_at(memory):
    repr(memory), memory.describe(), memory.status(), memory.profile(), memory.float_parameters()
    design_for(memory), memory.freeze(), memory.quantize(), pyplot.close(memory.plot().figure)
    return modelfile.to_bytes(memory)


@each_type
def test_every_public_method_shows_its_signature(kind):
    """As a notebook asks for it. That evaluates the annotations, whose imports may have been put off."""
    methods = [
        each for name, each in inspect.getmembers(kind, inspect.isfunction) if not name.startswith("_")
    ]
    assert all(inspect.signature(method).parameters for method in methods)


@each_type
def test_every_public_method_has_a_docstring(kind):
    public = [(name, inspect.getattr_static(kind, name)) for name in dir(kind) if not name.startswith("_")]
    methods = [name for name, value in public if inspect.isfunction(value)]
    assert [name for name in methods if not inspect.getdoc(getattr(kind, name))] == []


@each_type
def test_shared_parameters_have_the_same_defaults(kind):
    parameters = kind().get_params()
    assert (parameters["random_state"], parameters["formats"], "bits" in parameters) == (0, None, True)
    assert repr(kind()) == f"{kind.__name__}()" and kind.__name__ in dir(model)


@pytest.mark.parametrize("memory", EMPTY, ids=lambda memory: type(memory).__name__)
def test_looking_at_a_new_memory_changes_nothing(memory):
    memory = clone(memory)
    before = dict(vars(memory))
    look_at(memory)
    assert vars(memory) == before


@pytest.mark.parametrize("name", CASES)
def test_looking_at_a_trained_memory_changes_nothing(name):
    memory, (_, untrained, table, _) = trained(name), CASES[name]
    before = modelfile.to_bytes(memory)
    memory.assess(table), memory.predict_table(table)
    assert look_at(memory) == before and memory.get_params() == untrained.get_params()
    assert modelfile.to_bytes(pickle.loads(pickle.dumps(memory))) == before and len(repr(memory)) < 100


@pytest.mark.parametrize("name", CASES)
def test_a_tables_columns_are_the_feature_names(name):
    *_, table, targets = CASES[name]
    memory, names = trained(name), list(table.drop(columns=targets))
    assert (memory.feature_names_in_.tolist(), memory.n_features_in_) == (names, len(names))


@pytest.mark.parametrize("name", LEARNERS)
def test_learn_one_takes_dicts_and_returns_the_answer_before(name):
    *_, table, targets = CASES[name]
    memory, rows = trained(name), table.head(2).to_dict("records")
    if name.endswith("hopfield"):
        rows[1] = {column: 1 - bit * (column < "bit5") for column, bit in rows[1].items()}  # a new pattern
    labels = [rows[0][target] for target in targets]  # another row's, so that there is something to learn
    x = {column: cell for column, cell in reversed(rows[1].items()) if column not in targets}
    before, answer = modelfile.to_bytes(memory), memory.predict_one(x)
    assert not isinstance(answer, np.generic) and memory.learn_one(x, *labels) == answer
    assert modelfile.to_bytes(memory) != before
    with pytest.raises(InputError, match="frozen"):
        memory.freeze().learn_one(x, *labels)


@pytest.mark.parametrize("name", CASES)
def test_a_bad_word_length_is_refused_by_name(name):
    _, memory, table, targets = CASES[name]
    with pytest.raises(InputError, match="bits"):
        clone(memory).set_params(bits="many").fit_table(table, targets)
