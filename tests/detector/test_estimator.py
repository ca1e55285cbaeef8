import pickle

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import jaxids
from jaxids import FlowClassifier

pytestmark = pytest.mark.filterwarnings("ignore:too few normal rows", "ignore:taking .* as normal")

QUICK = {"joint.trees": 20, "training.evaluations": 90}
FLOWS, FRESH = jaxids.simulate(2000, 0), jaxids.simulate(2000, 1)
X, NAMES = FLOWS.drop(columns="label"), FLOWS.label


def as_for_a_random_forest(_estimator):
    reason = "rows are drawn at random, so a weight of 2 gives other draws than a repeated row"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [FlowClassifier(settings=QUICK)], expected_failed_checks=as_for_a_random_forest
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_is_the_detector_that_train_gives():
    classifier = FlowClassifier(settings=QUICK).fit(X, NAMES)
    fresh, detector = FRESH[X.columns], jaxids.train(FLOWS, settings=QUICK)
    named = pickle.loads(pickle.dumps(classifier)).predict(fresh)
    assert ((named != "normal") == detector.predict(fresh)).all()
    assert (named == FRESH.label).mean() > 0.95
    assert "src_ip" not in classifier.detector_.features


def test_a_flow_of_no_weight_is_left_out():
    is_kept = np.arange(len(X)) % 100 > 0
    wrong = NAMES.where(is_kept, "flood")
    weighted = FlowClassifier(settings=QUICK).fit(X, wrong, sample_weight=3.0 * is_kept)
    without = FlowClassifier(settings=QUICK).fit(X[is_kept], NAMES[is_kept])
    assert (weighted.decision_function(X) == without.decision_function(X)).all()


def test_weights_decide_between_classes_that_look_alike():
    y = np.where(NAMES == "normal", "normal", np.where(np.arange(len(X)) % 2, "odd", "even"))
    by_class = FlowClassifier(class_weight={"odd": 9}, settings=QUICK).fit(X, y)
    by_row = FlowClassifier(settings=QUICK).fit(X, y, np.where(y == "even", 9, 1))
    attacks = FRESH.loc[FRESH.label != "normal", X.columns]
    assert (by_class.predict(attacks) == "odd").mean() > 0.7
    assert (by_row.predict(attacks) == "even").mean() > 0.7


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(FunctionTransformer(), FlowClassifier(settings=QUICK))
    search = GridSearchCV(pipeline, {"flowclassifier__far": [0.3, 0.01]}, cv=2)
    search.fit(X, NAMES != "normal")
    assert search.best_params_ == {"flowclassifier__far": 0.01} and search.best_score_ > 0.95


@pytest.mark.parametrize(("config", "settings"), [("default", QUICK), ("rnn-gd", {})])
def test_the_rate_is_for_the_class_named_as_normal(config, settings):
    settings = {"training.evaluations": 900} | settings
    classifier = FlowClassifier(config, far=0.1, normal="ok", settings=settings)
    classifier.fit(X, np.where(NAMES == "normal", "ok", "bad"))
    normal = FRESH.loc[FRESH.label == "normal", X.columns]
    assert (classifier.predict(normal) == "bad").mean() == pytest.approx(0.1, abs=0.05)


def test_doubt_about_the_normal_class_is_voiced():
    y = np.where(NAMES == "normal", "ok", "bad")
    with pytest.warns(UserWarning, match="taking 'bad' as normal"):
        FlowClassifier(settings=QUICK).fit(X, y)
    with pytest.raises(ValueError, match="choose from: 'bad', 'ok'"):
        FlowClassifier(normal="fine").fit(X, y)
