"""Train, evaluate and predict with QuISG or the span selector. See docs/training.md, or run with --help."""

from modeling_quisg.training.run_qa import main

if __name__ == "__main__":
    main()
