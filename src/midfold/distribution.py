"""This code is installed as midfold, or as midfold-engine, which has none of the dependencies."""


def install_command(extra: str) -> str:
    return f"pip install '{'midfold-engine' if _is_engine_alone() else 'midfold'}[{extra}]'"


def require_full(feature: str) -> None:
    if _is_engine_alone():
        raise ImportError(
            f"{feature} needs the full midfold, and only midfold-engine is installed. In a clone: "
            "pip uninstall midfold-engine && pip install ."
        )


def _is_engine_alone() -> bool:
    from importlib.metadata import distributions  # It is slow to load.

    return any(distributions(name="midfold-engine")) and not any(distributions(name="midfold"))
