"""The DNN against scikit-learn's MLPClassifier of the same shape, batch and epochs, on KDDTrain+.

    python scripts/bench.py dnn

Every fit is the first of a new process. The clock runs from encoded rows to trained weights, so
it includes tracing, and compiling or reading the compilation cache, but not imports.
"""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from benchmark import header, in_new_process, row

HIDDEN, BATCH, EPOCHS, RATE = (64, 32), 128, 10, 0.01


def fit_jaxids(path):
    import jax

    import jaxids

    jaxids.cache_compilations()
    x, y = np.load(path).values()
    model, optimizer = jaxids.models.dnn(HIDDEN), jaxids.optimizers.gradient("adam", RATE)
    training = jaxids.problems.training  # imported before the clock starts
    started = time.perf_counter()
    problem = training(model, x, y, "cross-entropy", batch=BATCH)
    budget = jaxids.core.cost_of(problem, optimizer, EPOCHS * -(-len(x) // BATCH))
    result = jaxids.minimize(problem, optimizer, jax.random.key(0), budget)
    loss = float(result.fitness)
    return time.perf_counter() - started, loss


def fit_sklearn(path):
    from sklearn.metrics import log_loss
    from sklearn.neural_network import MLPClassifier

    warnings.simplefilter("ignore")  # that it has not converged
    x, y = np.load(path).values()
    settings = {"batch_size": BATCH, "max_iter": EPOCHS, "learning_rate_init": RATE, "alpha": 0}
    started = time.perf_counter()
    network = MLPClassifier(HIDDEN, random_state=0, **settings).fit(x, y)
    return time.perf_counter() - started, log_loss(y, network.predict_proba(x))


def main():
    import jaxids
    from jaxids.data.encoder import Encoder

    flows = jaxids.read("nsl-kdd")
    x = np.ascontiguousarray(Encoder.fit(flows, "one-hot", "standard").transform(flows))
    print(f"{len(x):,} rows, {x.shape[1]} inputs, hidden {HIDDEN}, batch {BATCH}, {EPOCHS} epochs")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "rows.npz"), x, flows.attack)

        def fit(function):
            return in_new_process(function, path, cache=folder).result

        results = {
            "jaxids, cold": fit(fit_jaxids),
            "jaxids, warm": min(fit(fit_jaxids) for _ in range(2)),
            "scikit-learn": min(fit(fit_sklearn) for _ in range(2)),
        }
    header("", "seconds", "speed", "training loss")
    for name, (seconds, loss) in results.items():
        row(name, f"{seconds:.2f}", f"{results['scikit-learn'][0] / seconds:.1f}×", f"{loss:.4f}")


if __name__ == "__main__":
    main()
