"""The `stock_hydra` job of the overhead benchmark: naive Bayes on iris in two folds."""

from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB


def run_job(config):
    learner = GaussianNB(var_smoothing=config.smoothing)
    return {"accuracy": cross_val_score(learner, *load_iris(return_X_y=True), cv=2).mean()}
