import signal

import jax

import jaxids


def test_ctrl_c_saves_the_last_step_however_recent_the_last_save(tmp_path):
    def press(progress):
        reported.append(progress.step)
        if len(reported) == 3:
            signal.raise_signal(signal.SIGINT)

    reported, saver = [], jaxids.Checkpoint(tmp_path / "run", seconds=3600)
    problem = jaxids.problems.function(lambda x: x @ x, [-5, -5], 5)
    descent = jaxids.optimizers.gradient()
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        # A signal during a report is heeded after the next steps.
        result = jaxids.minimize(problem, descent, jax.random.key(0), 900, callbacks=[saver, press])
    finally:
        signal.signal(signal.SIGINT, earlier)
    *_, history, _, _ = saver.load()
    assert result.interrupted and len(history) - 1 == reported[-1] < 100
