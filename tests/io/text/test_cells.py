import numpy as np
import pandas as pd
import pytest

from xrmcmc import load


def test_a_wide_table_with_text_over_many_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("xrmcmc.io.text.rows.BLOCK_BYTES", 5000)
    values = np.random.default_rng(0).normal(size=(11, 250))
    frame = pd.DataFrame(values, columns=[f"x[{i}]" for i in range(250)]).assign(note=list("abaabbbabaa"))
    lines = frame.to_csv(index=False).splitlines()
    lines.insert(5, "# " + "a long comment " * 800)
    (tmp_path / "t.csv").write_text("\n".join(lines))
    run = load(tmp_path / "t.csv")
    np.testing.assert_array_equal(run.x[0], values)
    assert run.note.values.tolist() == [frame.note.tolist()]
    lines[9] += ",7"
    (tmp_path / "t.csv").write_text("\n".join(lines))
    with pytest.raises(ValueError, match="line 10 has 252 fields where 251"):
        load(tmp_path / "t.csv")
