import itertools

import numpy as np
import pytest
from scipy import stats

import facebench
from facebench.results.quantiles import beta_quantile, t_quantile
from facebench.results.statistics import Tally, difference_intervals, holm, intervals, sign_flip
from facebench.tasks.verification.metrics import Scored
from results import simulation
from support import pooled, spawn, toy_faces


def single_probes(errors, people):
    ones = np.ones(people)
    return Tally(np.arange(people) < errors, ones, ones)


def test_quantiles_agree_with_scipy():
    rng = np.random.default_rng(0)
    a, b = 10 ** rng.uniform(-4, 7, 2000), 10 ** rng.uniform(0, 7, 2000)
    assert beta_quantile(0.025, a, b) == pytest.approx(stats.beta.ppf(0.025, a, b), abs=1e-7)
    freedom = np.array([1, 2, 9, 39, 9, 10**6])
    assert t_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom))


def test_independent_probes_get_nearly_the_exact_binomial_interval():
    (found,), (spotless,) = intervals([single_probes(37, 40)]), intervals([single_probes(0, 40)])
    test = stats.binomtest(37, 40)
    wilson = test.proportion_ci(method="wilson")
    assert tuple(wilson) == pytest.approx((0.8014, 0.9742), abs=1e-4)
    assert found[0] < wilson.low < wilson.high < found[1]
    assert found == pytest.approx(tuple(test.proportion_ci()), abs=0.003)
    assert spotless == pytest.approx(tuple(stats.binomtest(0, 40).proportion_ci()))


def test_one_person_gives_no_interval():
    alone = Tally(np.array([3, 0]), np.array([9, 0]), np.array([9, 0]))
    assert intervals([alone]) == difference_intervals([(alone, alone)]) == [None]


def test_repeats_of_the_same_probes_do_not_narrow_an_interval():
    once, often = (
        pooled(facebench.run("euclidean", toy_faces(8, noise=130), train=2, repeats=repeats))[0]
        for repeats in (1, 20)
    )
    assert often["errors"] == 20 * once["errors"] > 0
    assert often["error_high"] == pytest.approx(once["error_high"])


def test_with_one_probe_a_person_the_test_is_mcnemars():
    assert sign_flip(np.array([[1] * 10 + [-1] * 2 + [0] * 28])) == pytest.approx([0.03857], 1e-3)


def test_the_sign_flip_test_agrees_with_trying_every_sign():
    differences = np.random.default_rng(1).integers(-6, 12, (40, 9))
    signs = np.array(list(itertools.product((-1, 1), repeat=9)))
    exact = (np.abs(differences @ signs.T) >= np.abs(differences.sum(1))[:, None]).mean(axis=1)
    assert sign_flip(differences) == pytest.approx(exact)
    assert sign_flip(differences / 7) == pytest.approx(exact, abs=0.1)


def test_very_many_people_get_the_same_p_by_approximation():
    differences = np.array([[1] * 5100 + [-1] * 4900])
    assert sign_flip(differences) == pytest.approx([stats.binomtest(4900, 10000).pvalue], 1e-3)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    assert holm([0.02, 0.01], family=6) == pytest.approx([0.1, 0.06])


@pytest.mark.parametrize("people", [10, 40])
@pytest.mark.parametrize("covered", [simulation.coverage, simulation.difference_coverage])
def test_intervals_cover_the_truth(people, covered):
    assert simulation.least_coverage(covered, people) >= 0.9


@pytest.mark.parametrize("people", [10, 40])
def test_equal_methods_are_seldom_called_different(people):
    assert simulation.most_false_alarms(people) <= 0.07


@pytest.mark.parametrize("spread", [0.5, 1, 2])
def test_ten_people_tell_10_from_20_percent(spread):
    assert simulation.power(spread) >= 0.7


@pytest.mark.parametrize(("people", "probes"), [(10, 1), (10, 20), (40, 5)])
def test_intervals_of_the_eer_and_the_auc_cover_the_truth(people, probes):
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(people), probes * people)
    claimed = np.tile(np.arange(people), people * probes)
    eers, aucs = [], []
    for _ in range(200):
        # Both kinds of distance have variance 1, half of it from the people, and lie 2.5 apart.
        own, other = rng.normal(size=(2, people))
        shared = np.where(person == claimed, own[person], (other[person] + other[claimed]) / 2**0.5)
        distances = (shared + rng.normal(size=len(person))) / 2**0.5 + 2.5 * (person != claimed)
        scored = Scored(distances, person, claimed)
        eers.append(scored.eer())
        aucs.append(scored.auc())
    assert simulation.share_covering(intervals(eers), stats.norm.cdf(-1.25)) >= 0.9
    assert simulation.share_covering(intervals(aucs), stats.norm.cdf(2.5 / 2**0.5)) >= 0.9


def test_a_plain_run_imports_nothing_heavy():
    done = spawn("run -d dome:people=7 --detail interval", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert "[95% interval]" in done.out
    assert "facebench.views.marks" in imported
    assert not imported & {"scipy", "matplotlib", "jinja2", "tabulate", "tomllib"}
