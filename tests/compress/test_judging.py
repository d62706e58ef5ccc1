"""The sampling error, the search that relies on it, and the texts that it needs."""

import numpy as np
import pytest
from scipy import stats

from ernie_build.compress import search
from ernie_build.compress.judging import Judge, Measure
from ernie_build.compress.texts import share_out
from ernie_client import Pair
from ernie_data.labelled import Example
from ernie_server.errors import UserError
from ernie_server.tasks.decision import Classes, Decision, Span, Spans

RIGHT, WRONG = Decision(frozenset("a")), Decision(frozenset("b"))
CLASSES = [Classes("class", ("accuracy",))]


def measured(original, given, points=1, gold=RIGHT):
    """Both are whether each answer is right."""
    examples = [Example(n, str(n), gold) for n in range(len(given))]
    before, after = ([RIGHT if each else WRONG for each in side] for side in (original, given))
    (measure,) = Judge(CLASSES, examples, before, points).measure(after)
    return measure


def simulated(random, count, spoilt, mended):
    draw = random.random(count)
    return (draw >= mended) & (draw < 0.7), (draw < 0.7 - spoilt)


def test_the_margin_is_a_paired_t_tests():
    original, given = simulated(np.random.default_rng(0), 4000, 0.05, 0.04)
    test = stats.ttest_rel(100 * original, 100 * given, alternative="less")
    measure = measured(original, given)
    assert measure.loss == pytest.approx(100 * (original.mean() - given.mean()))
    assert measure.margin == pytest.approx(test.confidence_interval().high - measure.loss, rel=0.15)


def test_a_model_just_over_the_budget_seldom_passes_though_its_figure_often_does():
    random = np.random.default_rng(0)
    measures = [measured(*simulated(random, 300, 0.07, 0.03), points=3.9) for _ in range(100)]
    assert sum(each.loss <= each.allowed for each in measures) > 35
    assert sum(each.holds for each in measures) <= 8


def test_equal_answers_on_few_texts_prove_little():
    assert not measured([True] * 200, [True] * 200).holds
    assert measured([True] * 400, [True] * 400).holds


def test_without_labels_any_changed_answer_is_a_loss():
    measure = measured([False] * 30 + [True] * 970, [True] * 1000, gold=None)
    assert (measure.title, measure.loss, measure.allowed) == ("agreement", pytest.approx(3), 2)


def test_texts_with_hardly_an_entity_prove_nothing():
    found = {Span("PER", 0, 1): 0.9}
    answers = [Decision(spans=frozenset(found), span_scores=found)] * 20 + [Decision()] * 2000
    examples = [Example(n, str(n)) for n in range(len(answers))]
    (measure,) = Judge([Spans("entity", ("f1",))], examples, answers, 1).measure(answers)
    assert (measure.loss, measure.holds) == (0, False)


def test_it_tells_how_many_texts_would_settle_a_doubt():
    assert Measure("F1", 90, 89.5, 1, 1).texts_to_tell(1000) == 4000
    assert Measure("F1", 90, 88.5, 1, 1).texts_to_tell(1000) is None


def searched(verdicts, seconds=2400, overhead=30):
    rounds, verdicts = [], iter(verdicts)
    while (share := search.next_share(rounds)) and (
        training := search.training_seconds(rounds, seconds, overhead)
    ) is not None:
        seconds -= training + overhead
        score = 100 if next(verdicts) else 0
        rounds.append(search.Round("", share, None, 0, [Measure("F1", 100, score, 0, 1)]))
    return [round(each.share, 2) for each in rounds], seconds


def test_after_a_miss_the_cuts_are_smaller_and_the_second_ends_the_search():
    assert searched([True, False, True, True, False, True])[0] == [0.71, 0.5, 0.59, 0.5, 0.42]
    assert searched([False, False, True])[0] == [0.71, 0.84]


@pytest.mark.parametrize("seconds", [40, 100, 200, 500, 2400, 10_000])
@pytest.mark.parametrize("miss", range(10))
def test_the_rounds_fit_the_time(seconds, miss):
    shares, left = searched((n != miss for n in range(99)), seconds)
    assert shares and left >= 0


def numbered(texts):
    return [Example(line, text) for line, text in enumerate(texts, 1)]


def test_no_kept_aside_text_is_learnt_from():
    learning, judging = share_out(numbered([str(n) for n in range(5000)] * 2), None, 1)
    assert (len(learning), len(judging)) == (4000, 1000)
    assert len({each.input for each in learning + judging}) == 5000
    learning, judging = share_out(numbered(map(str, range(1000))), judging, 1)
    assert learning and not {e.input for e in learning} & {e.input for e in judging}


def test_a_querys_passages_stay_on_one_side():
    pairs = [Pair(str(query), str(passage)) for query in range(200) for passage in range(10)]
    learning, judging = share_out(numbered(pairs), None, 1)
    assert judging and not {e.input.text for e in learning} & {e.input.text for e in judging}


def test_too_few_texts_are_told_how_many_are_needed():
    enough = numbered(map(str, range(1084)))
    share_out(enough, None, 1)
    with pytest.raises(UserError, match="has 1,083 different texts, and compress needs 1,084"):
        share_out(enough[1:] * 3, None, 1)
    with pytest.raises(
        UserError, match="--kept-aside has 50 different texts, and compress needs 542"
    ):
        share_out(enough, enough[:50], 1)
    with pytest.raises(
        UserError, match="--data has 0 different texts that are not in --kept-aside"
    ):
        share_out(enough, enough, 1)


def test_without_labels_spans_may_differ_by_two_budgets_and_no_more():
    found = {Span("PER", 0, 1): 0.9}
    answers = [Decision(spans=frozenset(found), span_scores=found)] * 4000
    examples = [Example(line, str(line)) for line in range(4000)]
    judge = Judge([Spans("entity", ("f1",))], examples, answers, 1)
    assert judge.measure([Decision()] * 80 + answers[80:])[0].holds
    assert not judge.measure([Decision()] * 220 + answers[220:])[0].holds
