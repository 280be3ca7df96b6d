from mlp_eval.cli.main import run

run()
