import pytest

from tests.cores.cases import Reset
from tests.cores.catalogue import CORES

from .campaign import run_campaign


@pytest.mark.slow
@pytest.mark.parametrize("name", CORES)
def test_the_kill_rate_has_not_fallen(name):
    """Any change to a core draws other mutants. The floor is three standard errors under 95%."""
    campaign = run_campaign(name)
    assert len(campaign.killers) == 200
    assert campaign.kill_rate >= 0.904, "\n".join(map(str, campaign.survivors))


def test_mutants_die_of_the_checks_and_of_nothing_else():
    assert run_campaign("associator-frozen", 10).kill_rate > 0.5
    assert run_campaign("associator-frozen", 10, cases=[lambda design: [Reset()]]).kill_rate == 0
