"""The DNN against scikit-learn's MLPClassifier of the same shape, batch and epochs, on KDDTrain+.

    python scripts/bench.py dnn

Every fit is the first of a new process. The clock runs from encoded rows to trained weights, so
it includes tracing, and compiling or reading the compilation cache, but not imports.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from benchmark import process

HIDDEN, BATCH, EPOCHS, RATE = (64, 32), 128, 10, 0.01


def fit_jaxids(x, y):
    import jax

    import jaxids

    jaxids.cache_compilations()
    model, optimizer = jaxids.models.dnn(HIDDEN), jaxids.optimizers.gradient("adam", RATE)
    training = jaxids.problems.training
    started = time.perf_counter()
    problem = training(model, x, y, "cross-entropy", batch=BATCH)
    budget = jaxids.core.cost_of(problem, optimizer, EPOCHS * -(-len(x) // BATCH))
    result = jaxids.minimize(problem, optimizer, jax.random.key(0), budget)
    loss = float(result.fitness)
    return time.perf_counter() - started, loss


def fit_sklearn(x, y):
    from sklearn.metrics import log_loss
    from sklearn.neural_network import MLPClassifier

    warnings.simplefilter("ignore")  # that it has not converged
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

        def fit(name):
            return tuple(map(float, process(__file__, name, path, cache=folder).out.split()))

        results = {
            "jaxids, cold cache": fit("jaxids"),
            "jaxids, warm cache": min(fit("jaxids") for _ in range(2)),
            "scikit-learn": min(fit("sklearn") for _ in range(2)),
        }
    for name, (seconds, loss) in results.items():
        ratio = results["scikit-learn"][0] / seconds
        print(f"{name}: {seconds:.2f} s, {ratio:.1f}x, training loss {loss:.4f}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(
            *{"jaxids": fit_jaxids, "sklearn": fit_sklearn}[sys.argv[1]](
                *np.load(sys.argv[2]).values()
            )
        )
    else:
        main()
