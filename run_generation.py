"""Train the generator, and evaluate and predict with the cascade. See docs/training.md, or run with --help."""

from modeling_quisg.training.run_generation import main

if __name__ == "__main__":
    main()
