"""Sets up the process for the command line, which the library itself never does."""

import gc
import io
import os
import sys
import warnings


def run() -> None:
    gc.set_threshold(100_000)  # first, since imports make many objects and no garbage
    from mlp_eval.cli.main import main
    from mlp_eval.parallel import BLAS_THREAD_VARIABLES

    # Threads over blocks of rows beat threads inside each small matrix product.
    if not any(variable in os.environ for variable in BLAS_THREAD_VARIABLES):
        os.environ.update(dict.fromkeys(BLAS_THREAD_VARIABLES, "1"))
    warnings.filterwarnings("ignore", module="PIL")  # about odd metadata, and about sizes that we check
    if sys.stdout is None:
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Every file is closed and stdout is flushed, so the interpreter's slow teardown has nothing to do.
    os._exit(main(sys.argv[1:]))


if __name__ == "__main__":
    run()
