"""Turn a command line or Python keywords into plans. No other package imports Hydra."""
