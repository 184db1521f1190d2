from pathlib import Path

FILES = Path(__file__).parent / "files"
DATA = Path(__file__).parents[2] / "data"
