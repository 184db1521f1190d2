from pathlib import Path

FILES = Path(__file__).parent / "files"
DATA = Path(__file__).parents[2] / "data"


def variables_of(run):
    """The variables of a run that has every draw, without the mark that says so."""
    assert run["present__"].dims[-2:] == ("chain", "draw") and (run["present__"] == 1).all()
    return [name for name in run if name != "present__"]
