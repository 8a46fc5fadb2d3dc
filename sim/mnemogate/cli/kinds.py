"""Commands that take a KIND, and with it that memory's parameters as options."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mnemogate.model.errors import InputError
from mnemogate.model.kinds import KINDS, Kind

from .options import config_option, progress

if TYPE_CHECKING:
    from pandas import DataFrame

    from mnemogate.model.memory import AnyMemory

_FEW_CLASSES = 12
_FEWEST_ROWS_OF_A_CLASS = 5  # a count, such as of visits, tails off into rarer values
_WORDS = {"none": None, "true": True, "false": False}


def parse_value(text: str) -> Any:
    """A number, `none`, `true`, `false`, a list such as `33,17` or `(0,1),(0,5)`, or else a word."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError, RecursionError:
        return text


class _Value(click.ParamType):
    name = "value"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return parse_value(value) if isinstance(value, str) else value


def per_kind(function: Callable[..., None]) -> click.Group:
    """Make `function` a command for each KIND. It gets an untrained `memory`, made from the options.

    If it has `table_options`, it gets the chosen columns as `data`, and the memory suits their target.
    """
    template = click.command()(config_option(function))

    class Kinds(click.Group):
        def list_commands(self, ctx: click.Context) -> list[str]:
            return list(KINDS)

        def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
            if cmd_name.lower() not in KINDS:
                raise click.UsageError(f"KIND must be one of {', '.join(KINDS)}, not {cmd_name!r}", ctx)
            return _command_for(cmd_name, KINDS[cmd_name.lower()], template, function)

        def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
            with formatter.section(f"Kinds (`{ctx.command_path} KIND --help` lists the options of one)"):
                formatter.write_dl([(name, kind.summary) for name, kind in KINDS.items()])

    return Kinds(template.name, help=template.help, subcommand_metavar="KIND [ARGS]...")


def parameter_options(estimator: type, taken: Collection[str | None]) -> dict[str, click.Option]:
    """An option for each of the estimator's parameters whose name is not taken."""
    return {
        name: _option(parameter, inspect.getdoc(estimator) or "", "seed" not in taken)
        for name, parameter in inspect.signature(estimator).parameters.items()
        if name not in taken
    }


def given_parameters(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the options' values that the user gave, as an estimator takes them."""
    source = click.get_current_context().get_parameter_source
    given = {name: value for name, value in values.items() if source(name) != click.ParameterSource.DEFAULT}
    if "formats" in given:
        given["formats"] = dict(map(_quantity_and_format, given["formats"]))
    return given


def _command_for(
    name: str, kind: Kind, template: click.Command, function: Callable[..., None]
) -> click.Command:
    taken = {option.name for option in template.params}
    options: dict[str, click.Option] = {}
    for estimator in kind.estimators():
        options = options | parameter_options(estimator, taken) | options  # the first one's help stays
    tasks = [each.task for each in kind.estimators() if each.task]
    task_option = click.Option(
        ["--task"],
        type=click.Choice(tasks),
        help="Default: classify a target of words or of class numbers, and regress any other.",
    )

    def callback(task: str | None = None, **values: Any) -> None:
        parameters = given_parameters({key: values.pop(key) for key in options})
        if "data" in values:
            values["data"] = _table(
                values["targets"], *map(values.pop, ("data", "header_row", "input_columns", "drop"))
            )
        wanted = [task] if task else _likely_tasks(values.get("data"), values.get("targets", ()), tasks)
        function(memory=_memory(kind.estimator_for(*wanted), parameters), **values)

    params = [*template.params, *[task_option] * bool(tasks), *options.values()]
    return click.Command(name, callback=callback, params=params, help=template.help)


def _table(
    targets: Sequence[str], data: Path, header_row: int | None, inputs: Sequence[str], drop: Sequence[str]
) -> DataFrame:
    from mnemogate.model.tables import read_table, select_columns

    return select_columns(read_table(data, header_row=header_row), targets, inputs, drop)


def _likely_tasks(table: DataFrame | None, targets: Sequence[str], offered: Collection[str]) -> list[str]:
    """What the table asks for, the likeliest first."""
    if table is None or not targets:
        return ["restore"]
    from mnemogate.model.tables import is_numeric, split_targets

    columns = [column for _, column in split_targets(table, targets)[1].items()]
    if len(columns) > 1:
        return ["regress", "classify"]
    if not is_numeric(target := columns[0]):
        return ["classify", "regress"]
    is_few = (target.dropna() % 1 == 0).all() and 2 <= target.nunique() <= _FEW_CLASSES
    if not (is_few and "regress" in offered and "classify" in offered):
        return ["regress", "classify"]
    rows = target.value_counts().sort_index()
    values = rows.index.to_numpy(float)
    is_numbered = len(values) == 2 or (values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1)
    if is_numbered and rows.min() >= _FEWEST_ROWS_OF_A_CLASS:
        progress(f"Learning {target.name} as {len(values)} classes. If it is a quantity, give --task regress")
        return ["classify"]
    progress(f"Learning {target.name} as a number. If its values are classes, give --task classify")
    return ["regress"]


def _memory(estimator: type[AnyMemory], parameters: dict[str, object]) -> AnyMemory:
    if unknown := parameters.keys() - inspect.signature(estimator).parameters.keys():
        flag = "--" + min(unknown).replace("_", "-")
        raise InputError(
            f"{flag} does not apply to a {estimator.__name__}, whose task is to {estimator.task}"
        )
    return estimator(**{"random_state": 0} | parameters)  # a command run twice gives the same file


def _quantity_and_format(text: str) -> tuple[str, str]:
    quantity, equals, spec = text.partition("=")
    if not equals:
        raise InputError(f"--formats takes QUANTITY=FORMAT, such as weight=Q2.14, not {text!r}")
    return quantity.strip(), spec


def _option(parameter: inspect.Parameter, docstring: str, may_be_seed: bool) -> click.Option:
    flag = "--" + parameter.name.replace("_", "-")
    if parameter.name == "formats":
        return click.Option(
            [flag], multiple=True, metavar="QUANTITY=FORMAT", help="One quantity's format. Repeatable."
        )
    if parameter.name == "random_state":
        flags = [flag, "--seed"] if may_be_seed else [flag]
        return click.Option(
            [*flags, parameter.name], type=click.IntRange(0, 2**32 - 1), help="Seeds all chance. [default: 0]"
        )
    help = f"{_documentation(parameter.name, docstring)} [default: {str(parameter.default).lower()}]".strip()
    if isinstance(parameter.default, bool):
        return click.Option([f"{flag}/--no-{flag[2:]}"], default=None, help=help)
    return click.Option([flag], type=_Value(), help=help)


def _documentation(name: str, docstring: str) -> str:
    """A parameter's description in a NumPy-style docstring: under its name, or else beside it."""
    entry = re.search(rf"^(?:\w+, )*{name}(?:, \w+)* : (.*)((?:\n {{4}}.*)*)", docstring, re.MULTILINE)
    return " ".join((entry[2] or entry[1]).split()) if entry else ""
