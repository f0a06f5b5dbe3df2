from mtifl_eval.cli import main

main()
