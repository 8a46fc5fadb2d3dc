"""`python -m tests.mutation [DESIGN]...` prints each core's kill rate and survivors."""

import collections

import click

from tests.cores.catalogue import CORES, NAMES

from .campaign import MUTANTS, run_campaign


@click.command()
@click.argument("designs", nargs=-1, type=click.Choice(NAMES))
@click.option("--mutants", default=MUTANTS, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(designs, mutants, seed):
    for name in designs or CORES:
        campaign = run_campaign(name, mutants, seed)
        killers = collections.Counter(filter(None, campaign.killers.values()))
        click.echo(f"{name}: {killers.total()} of {mutants} killed ({campaign.kill_rate:.1%})")
        click.echo("  first by " + ", ".join(f"{case} {count}" for case, count in killers.most_common()))
        for survivor in campaign.survivors:
            click.echo(f"  survived: {survivor}")


main()
